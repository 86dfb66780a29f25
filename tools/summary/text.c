/* The text report: the verdict, and the order of the sections that follow it. */
#include "analysis/losses.h"
#include "tools/summary/summary.h"
#include "tools/wait_for_text.h"
#include "tools/wording.h"

#include <inttypes.h>
#include <stdio.h>

static void print_heading(const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    char heading[1024];
    TEXT_SET(heading, "%" PRId64 " rank%s", profile->facts.ranks,
             profile->facts.ranks == 1 ? "" : "s");
    if (summary->rank_list)
        TEXT_ADD(heading, " (only %s counted here)", summary->rank_list);
    TEXT_ADD(heading, ", %s", wording_seconds(profile->facts.runtime_s).text);
    if (summary->region)
        TEXT_ADD(heading, " in %s", wording_fit(summary->region, 30).text);
    TEXT_ADD(heading, ": %s", profile->facts.command);
    puts(wording_fit(heading, SUMMARY_COLUMNS).text);
}

/* The largest parts first, of which the first `with_calls` name their call. */
static struct words word_losses(struct losses losses, int with_calls)
{
    static const char *const kinds[LOSS_KIND_COUNT] = {"waiting", "transfer", "waiting or transfer",
                                                       "MPI-IO", "after ranks ended"};
    struct words words = {""};
    for (int part = 0; part < LOSS_KIND_COUNT; part++) {
        int kind = 0;
        for (int other = 1; other < LOSS_KIND_COUNT; other++)
            kind = losses.by_kind[other].share > losses.by_kind[kind].share ? other : kind;
        struct loss *loss = &losses.by_kind[kind];
        if (!(loss->share >= 0.02))
            break;
        TEXT_ADD(words.text, "%s %.0f%% %s", part ? "," : "The rest:", 100 * loss->share,
                 kinds[kind]);
        if (loss->call && part < with_calls)
            TEXT_ADD(words.text, " (%s%s)", part ? "" : "most in ", loss->call->name);
        loss->share = 0;
    }
    return words;
}

static void print_losses(const struct summary *summary)
{
    struct losses losses = losses_find(&summary->profile, &summary->waits);
    struct words words = word_losses(losses, LOSS_KIND_COUNT);
    for (int calls = LOSS_KIND_COUNT - 1; calls && strlen(words.text) >= SUMMARY_COLUMNS; calls--)
        words = word_losses(losses, calls);
    if (words.text[0])
        printf("%s.\n", wording_fit(words.text, SUMMARY_COLUMNS - 1).text);
}

/* Returns whether any rank sleeps between polls for long enough to distort the efficiencies. */
static bool print_polling(const struct summary *summary)
{
    size_t most = 0;
    for (size_t r = 0; r < summary->profile.ranks.count; r++)
        if (waits_between_polls_s(&summary->waits, r) >
            waits_between_polls_s(&summary->waits, most))
            most = r;
    double time_s = waits_between_polls_s(&summary->waits, most);
    if (!findings_would_show(&summary->profile, time_s))
        return false;
    printf("That is too high: rank %" PRId64
           " waits %s between polls, which the totals count as computing.\n",
           summary->profile.ranks.items[most].rank, wording_seconds(time_s).text);
    return true;
}

void summary_print_verdict(const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    const struct verdict *verdict = &summary->verdict;
    printf("Parallel efficiency %s = load balance %s x communication %s\n",
           wording_percent(profile->facts.parallel_efficiency).text,
           wording_percent(profile->facts.load_balance).text,
           wording_percent(profile->facts.communication_efficiency).text);
    if (profile->facts.parallel_efficiency < 0.5)
        print_losses(summary);
    if (print_polling(summary) || !profile->slowest || profile->ranks_present < 2)
        return;
    bool found_imbalance = false;
    for (size_t i = 0; i < summary->findings.count; i++)
        found_imbalance |= finding_is_imbalance(&summary->findings.list[i]);
    printf("%s rank %" PRId64 ": it computes for %s, %s more than %s.\n",
           verdict->balanced && !found_imbalance ? "The load is balanced. Slowest is"
                                                 : "Slowest is",
           profile->slowest->rank, wording_seconds(profile->slowest->useful_s).text,
           wording_seconds(verdict->excess_s).text, verdict->role ? "its role's mean" : "the mean");
    if (verdict->function)
        printf("Most unbalanced: %s, %s%s there against a mean of %s.\n",
               wording_function(verdict->function, 42).text,
               verdict->function->estimated ? "~" : "", wording_seconds(verdict->slowest_s).text,
               wording_seconds(verdict->mean_s).text);
    else if (!verdict->balanced && !found_imbalance)
        puts("No recorded function explains the difference.");
}

void summary_print_text(const struct summary *summary)
{
    if (!summary->profile.facts.complete) {
        puts("This trace is incomplete. Where the ranks were last seen:");
        wait_for_graph_print(&summary->wait_for_graph, &summary->profile,
                             summary->per_rank ? (struct wait_for_limits){SIZE_MAX, 64, SIZE_MAX}
                                               : (struct wait_for_limits){3, 3, 2});
        putchar('\n');
    }
    if (!flops_have_real_times(&summary->profile))
        puts("This run was emulated: its FLOP counts are exact, and its times mean nothing. To "
             "join them\n"
             "with real times: mpyprof-summary --flops-from THIS_TRACE A_NORMAL_RUN\n");
    summary_print_findings(summary);
    summary_print_phases(summary);
    summary_print_verdict(summary);
    summary_print_work(summary);
    summary_print_groups(summary);
    putchar('\n');
    print_heading(summary);
    summary_print_ranks(summary);
    if (summary_is_sampled(summary))
        summary_print_samples(summary);
    if (summary->tree)
        summary_print_tree(summary);
    if (summary->by_line)
        summary_print_lines(summary);
    if (summary->roofline)
        summary_print_roofline(summary);
    if (summary->by_wait)
        summary_print_waits(summary);
    if (summary->by_message)
        summary_print_messages(summary);
    bool is_overview = !summary->tree && !summary->by_line && !summary->roofline &&
                       !summary->by_wait && !summary->by_message && !summary->by_metric;
    if (is_overview) {
        summary_print_functions(summary);
        summary_print_mpi_calls(summary);
    }
    if (is_overview || summary->by_metric)
        summary_print_named_sums(summary);
    summary_print_notes(summary);
}
