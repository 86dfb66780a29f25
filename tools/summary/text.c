/*
 * This file prints the text report. It has the verdict, and sets the order of the sections that
 * follow it.
 */
#include "analysis/waits/losses.h"
#include "tools/summary/findings/verdict.h"
#include "tools/summary/summary.h"
#include "tools/wait_for_text.h"
#include "tools/wording.h"

#include <inttypes.h>
#include <stdio.h>

enum { SCREEN_LINES = 40, MOST_SQUEEZE = 7 };

static void print_heading(const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    char heading[1024];
    TEXT_SET(heading, "%" PRId64 " rank%s", profile->facts.ranks,
             wording_plural(profile->facts.ranks));
    if (summary->rank_list)
        TEXT_ADD(heading, " (only %s counted here)", summary->rank_list);
    TEXT_ADD(heading, ", %s", wording_seconds(profile->facts.runtime_s).text);
    if (summary->region)
        TEXT_ADD(heading, " in %s", wording_fit(summary->region, 30).text);
    TEXT_ADD(heading, ": %s", profile->facts.command);
    struct words cores = summary_word_cores(summary);
    int room = SUMMARY_COLUMNS - wording_columns(cores.text) - (int)strlen(" ()");
    printf("%s (%s)\n", wording_fit(heading, room).text, cores.text);
}

/* The largest parts come first, and the first `with_calls` of them name their call. */
static struct words word_losses(struct losses losses, int with_calls)
{
    static const char *const kinds[LOSS_KIND_COUNT] = {"waiting", "transfer", "waiting or transfer",
                                                       "MPI-IO", "after ranks ended"};
    struct words words = {""};
    for (int part = 0; part < LOSS_KIND_COUNT; part++) {
        int kind = 0;
        for (int other = 1; other < LOSS_KIND_COUNT; other++)
            if (losses.by_kind[other].share > losses.by_kind[kind].share)
                kind = other;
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

static void print_losses(struct sheet *sheet, const struct summary *summary)
{
    struct losses losses = losses_find(&summary->profile, &summary->waits);
    struct words words = word_losses(losses, LOSS_KIND_COUNT);
    for (int calls = LOSS_KIND_COUNT - 1; calls && strlen(words.text) >= SUMMARY_COLUMNS; calls--)
        words = word_losses(losses, calls);
    if (words.text[0])
        sheet_say(sheet, "%s.", wording_fit(words.text, SUMMARY_COLUMNS - 1).text);
}

/*
 * Returns words such as "it computes for 2 s", unless a notable part of that time is no computing.
 */
static struct words word_useful_time(const struct rank_profile *rank, const char *comm,
                                     bool briefly)
{
    const double notable_share = 0.2;
    bool is_blocked = !(rank->descheduled_s > rank->blocked_s);
    double idle_s = is_blocked ? rank->blocked_s : rank->descheduled_s;
    struct words words;
    if (rank->device_wait_s > notable_share * rank->useful_s && !briefly)
        TEXT_SET(words.text, "%s outside %s (%s waiting for its GPU)",
                 wording_seconds(rank->useful_s).text, comm,
                 wording_seconds(rank->device_wait_s).text);
    else if (rank->io_s > notable_share * rank->useful_s && !briefly)
        TEXT_SET(words.text, "%s outside %s (%s in files)", wording_seconds(rank->useful_s).text,
                 comm, wording_seconds(rank->io_s).text);
    else if (idle_s > notable_share * rank->useful_s && briefly)
        TEXT_SET(words.text, "%s outside %s", wording_seconds(rank->useful_s).text, comm);
    else if (idle_s > notable_share * rank->useful_s)
        TEXT_SET(words.text, "%s outside %s (%s %s)", wording_seconds(rank->useful_s).text, comm,
                 wording_seconds(idle_s).text, is_blocked ? "blocked" : "without a core");
    else
        TEXT_SET(words.text, "it computes for %s", wording_seconds(rank->useful_s).text);
    return words;
}

static void print_most_unbalanced(struct sheet *sheet, const struct summary *summary,
                                  bool with_line)
{
    const struct verdict *verdict = &summary->verdict;
    const struct user_line *line = &summary->verdict_line;
    struct words name = wording_function(verdict->function, 42);
    if (line->site && !own_code_has(&summary->user_lines->own, verdict->function))
        TEXT_SET(name.text, "%s > %s", wording_place(line->site).text,
                 wording_package_function(verdict->function).text);
    sheet_say(sheet, "Most unbalanced: %s, %s%s there against a mean of %s.",
              wording_fit(name.text, 42).text,
              wording_estimate_mark(function_time_is_estimate(verdict->function)),
              wording_seconds(verdict->slowest_s).text, wording_seconds(verdict->mean_s).text);
    if (with_line && line->site)
        sheet_say(sheet, "%*s%s", SUMMARY_LINE_INDENT, "",
                  summary_word_line_on(sheet, summary, line, summary_word_callee(line).text,
                                       SUMMARY_LINE_INDENT)
                      .text);
}

static void print_slow_core(struct sheet *sheet, const struct slow_core *core)
{
    if (core->rank >= 0)
        sheet_say(sheet,
                  "The machine can explain an imbalance: rank %" PRId64
                  "'s core ran at ~%.2fx the speed (throttled or shared).",
                  core->rank, core->speed);
    else
        sheet_say(
            sheet,
            "The machine can explain the waiting: its cores' speeds varied (throttled or shared).");
}

void summary_print_verdict(struct sheet *sheet, const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    const struct verdict *verdict = &summary->verdict;
    if (trace_facts_are_merged(&profile->facts)) {
        summary_print_programs(sheet, summary);
        return;
    }
    struct words workers = {""};
    if (summary->teams.list.count)
        TEXT_SET(workers.text, " x workers %s",
                 wording_percent(teams_efficiency(&summary->teams, profile)).text);
    sheet_say(sheet, "Parallel efficiency %s = load balance %s x communication %s%s",
              wording_percent(teams_parallel_efficiency(&summary->teams, profile)).text,
              wording_percent(profile->facts.load_balance).text,
              wording_percent(profile->facts.communication_efficiency).text, workers.text);
    if (profile->facts.parallel_efficiency < 0.5)
        print_losses(sheet, summary);
    summary_print_threads(sheet, summary);
    if (!profile->slowest || profile->ranks_present < 2)
        return;
    struct words brief = summary_word_brief_verdict(summary);
    if (brief.text[0]) {
        sheet_say(sheet, "%s", brief.text);
        return;
    }
    bool found_imbalance = false;
    bool is_awaited = false;
    bool shows_line = false;
    for (const struct finding *finding = summary->findings.list;
         finding < summary->findings.list + findings_shown(&summary->findings); finding++) {
        found_imbalance |= finding_is_imbalance(finding);
        is_awaited |= finding->is_awaited &&
                      user_line_is_same(finding->blocked_line.site, summary->verdict_line.site);
        shows_line |= user_line_is_same(finding->cause_line.site, summary->verdict_line.site);
    }
    bool is_balanced = verdict->balanced && !found_imbalance && !summary->findings.slow_core.lost_s;
    const char *opening = is_balanced ? "The load is balanced. Slowest is" : "Slowest is";
    const char *mean = verdict->role ? "its role's mean" : "the mean";
    sheet_say(sheet, "%s rank %" PRId64 ": %s, %s more than %s.", opening, profile->slowest->rank,
              word_useful_time(profile->slowest, summary_comm_name(profile), is_balanced).text,
              wording_seconds(verdict->excess_s).text, mean);
    if (summary->findings.slow_core.lost_s)
        print_slow_core(sheet, &summary->findings.slow_core);
    /* The function that waits for a GPU is not the one that gave it the work. */
    if (is_awaited || (found_imbalance && profile->slowest->device_wait_s > verdict->slowest_s / 2))
        return;
    if (verdict->function)
        print_most_unbalanced(sheet, summary, !shows_line);
    else if (!verdict->balanced && !found_imbalance)
        sheet_say(sheet, "No recorded function explains the difference.");
}

static bool is_overview(const struct summary *summary)
{
    return !summary->tree && !summary->by_line && !summary->roofline && !summary->by_wait &&
           !summary->by_message && !summary->by_metric && !summary->by_gpu && !summary->by_file &&
           !summary->by_memory && !summary->by_ledger;
}

static void print_snapshot_heading(double age_s)
{
    printf("This is a snapshot of a job that had not ended. Where its ranks were");
    if (age_s >= 1)
        printf(" %s ago", wording_seconds(age_s).text);
    puts(":");
}

/* Workers that were started separately are usually killed, so their stacks are no news. */
static void print_last_seen(const struct summary *summary)
{
    const struct trace_facts *facts = &summary->profile.facts;
    struct wait_for_limits limits = {.groups = 3,
                                     .frames = 3,
                                     .ranks_in_group = 2,
                                     .children = summary->squeeze < MOST_SQUEEZE ? 3 : 1};
    if (summary->per_rank)
        limits = (struct wait_for_limits){
            .groups = SIZE_MAX, .frames = 64, .ranks_in_group = SIZE_MAX, .children = SIZE_MAX};
    if (facts->complete || (trace_facts_are_merged(facts) && !summary->per_rank)) {
        wait_for_graph_print_faults(&summary->wait_for_graph, &summary->profile, limits);
        return;
    }
    if (summary->profile.trace->is_snapshot)
        print_snapshot_heading(summary->wait_for_graph.age_s);
    else
        puts("This trace is incomplete. Where the ranks were last seen:");
    wait_for_graph_print(&summary->wait_for_graph, &summary->profile, limits);
    putchar('\n');
}

static void print_sections(const struct summary *summary)
{
    struct sheet *sheet = &(struct sheet){.format = SHEET_TEXT};
    print_last_seen(summary);
    if (!flops_have_real_times(&summary->profile))
        puts("This run was emulated: its FLOP counts are exact, and its times mean nothing. To "
             "join them\n"
             "with real times: mpyprof-summary --flops-from THIS_TRACE A_NORMAL_RUN\n");
    summary_print_findings(summary);
    if (is_overview(summary) && summary->squeeze < MOST_SQUEEZE)
        summary_print_slow_lines(summary);
    summary_print_phases(sheet, summary);
    summary_print_verdict(sheet, summary);
    summary_print_work(sheet, summary);
    summary_print_groups(summary);
    putchar('\n');
    print_heading(summary);
    summary_print_ranks(sheet, summary);
    if (is_overview(summary))
        summary_print_training(sheet, summary);
    if (is_overview(summary))
        summary_print_pools(sheet, summary);
    if (is_overview(summary) || summary->by_gpu)
        summary_print_gpu(sheet, summary);
    if (summary_is_sampled(summary))
        summary_print_samples(sheet, summary);
    if (summary->by_file)
        summary_print_files(sheet, summary);
    if (summary->by_memory)
        summary_print_memory(sheet, summary);
    if (summary->by_ledger)
        summary_print_ledger(sheet, summary);
    if (summary->tree)
        summary_print_tree(sheet, summary);
    if (summary->by_line)
        summary_print_lines(sheet, summary);
    if (summary->roofline)
        summary_print_roofline(sheet, summary);
    if (summary->by_wait)
        summary_print_waits(sheet, summary);
    if (summary->by_message) {
        summary_print_messages(sheet, summary);
        summary_print_message_sizes(sheet, summary);
    }
    if (is_overview(summary)) {
        /* Findings have their own lines, so the hot lines are the first to go. */
        if (!summary_is_sampled(summary) && summary->squeeze < MOST_SQUEEZE)
            summary_print_hot_lines(sheet, summary);
        summary_print_functions(sheet, summary);
        summary_print_mpi_calls(sheet, summary);
    }
    if (is_overview(summary) || summary->by_metric)
        summary_print_named_sums(sheet, summary);
    summary_print_notes(sheet, summary);
}

static size_t count_lines(const struct summary *summary)
{
    char *printed = NULL;
    size_t size_bytes;
    FILE *usual = stdout;
    FILE *memory = open_memstream(&printed, &size_bytes);
    if (memory) {
        stdout = memory;
        print_sections(summary);
        stdout = usual;
        fclose(memory);
    }
    size_t lines = 0;
    for (const char *end = printed; end && (end = strchr(end, '\n')); end++)
        lines++;
    free(printed);
    return lines;
}

void summary_print_text(const struct summary *summary)
{
    struct summary squeezed = *summary;
    while (is_overview(summary) && !summary->top && !summary->per_rank &&
           squeezed.squeeze < MOST_SQUEEZE && count_lines(&squeezed) > SCREEN_LINES)
        squeezed.squeeze++;
    print_sections(&squeezed);
}
