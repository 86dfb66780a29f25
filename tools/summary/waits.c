/* The text report's tables of waits, causes, the critical path and messages. */
#include "tools/summary/summary.h"
#include "tools/wording.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum {
    WAIT_LINES = 6,
    CAUSE_LINES = 5,
    CRITICAL_LINES = 4,
    ROUND_LINES = 4,
    MATRIX_SIDE = 10,
    BAR_COLUMNS = 30
};
#define SMALLEST_SHARE 0.005

const char *summary_wait_name(enum wait_kind kind)
{
    static const char *const names[WAIT_KIND_COUNT] = {"late_sender",        "late_receiver",
                                                       "wait_at_collective", "late_broadcast",
                                                       "early_reduce",       "polling"};
    return names[kind];
}

static void print_sites(const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    const struct waits *waits = &summary->waits;
    size_t printed = 0;
    printf("\n%8s %8s %6s  %-19s where ranks wait\n", "in all", "max", "rank", "kind");
    FOR_EACH (site, waits->sites) {
        for (int kind = 0; kind < WAIT_KIND_COUNT && printed < summary_limit(summary, WAIT_LINES);
             kind++) {
            if (!site->wait_s[kind] ||
                (!summary->top && site->total_s[kind] < SMALLEST_SHARE * waits->total_s))
                continue;
            size_t most = 0;
            for (size_t r = 0; r < profile->ranks.count; r++)
                most = site->wait_s[kind][r] > site->wait_s[kind][most] ? r : most;
            struct user_line line = summary_line_of_site(summary, site);
            printf(
                "%8s %8s %6" PRId64 "  %-19s %s\n", wording_seconds(site->total_s[kind]).text,
                wording_seconds(site->wait_s[kind][most]).text, profile->ranks.items[most].rank,
                summary_wait_name(kind),
                wording_fit(wording_site(site->function, line.site ?: site->site).text, 54).text);
            if (line.site && user_lines_source(summary->user_lines, line.site))
                printf("%26s%s\n", "",
                       summary_word_line(summary, &line,
                                         summary_word_call(&line, site->function, site->site).text,
                                         "", 26)
                           .text);
            printed++;
        }
    }
}

static struct words name_of(const struct summary *summary, const struct cause *cause)
{
    const struct path_step *step = waits_step(&summary->waits, cause->path),
                           *caller = waits_step(&summary->waits, step->caller);
    const struct function_profile *functions = summary->profile.functions;
    struct words words;
    if (!cause->function)
        TEXT_SET(words.text, "the code before %s",
                 wording_site(&functions[step->function],
                              cause->site < 0 ? NULL : &functions[cause->site])
                     .text);
    else
        TEXT_SET(words.text, "%s%s%s",
                 caller ? wording_fit(functions[caller->function].name, 22).text : "",
                 caller ? " > " : "", wording_function(cause->function, 48).text);
    return words;
}

static void print_causes(const struct summary *summary)
{
    const struct waits *waits = &summary->waits;
    printf("\n%8s %8s %6s  cause of the waiting\n", "charged", "its time", "rank");
    for (size_t i = 0; i < waits->causes.count && i < summary_limit(summary, CAUSE_LINES); i++) {
        const struct cause *cause = &waits->causes.items[i];
        if (cause->wait_s > (summary->top ? 0 : SMALLEST_SHARE * waits->total_s))
            printf("%8s %8s %6" PRId64 "  %s\n", wording_seconds(cause->wait_s).text,
                   wording_seconds(cause->time_s).text, (int64_t)cause->rank,
                   name_of(summary, cause).text);
    }
}

static void print_critical_path(const struct summary *summary)
{
    const struct waits *waits = &summary->waits;
    printf("\n%8s %8s %6s  on the critical path\n", "time", "share", "rank");
    double below_s = INFINITY;
    for (size_t line = 0; line < summary_limit(summary, CRITICAL_LINES); line++) {
        const struct cause *next = NULL;
        FOR_EACH (cause, waits->causes)
            next = cause->critical_s < below_s &&
                           cause->critical_s >
                               (next ? next->critical_s : SMALLEST_SHARE * waits->critical_s)
                       ? cause
                       : next;
        if (!next)
            return;
        below_s = next->critical_s;
        printf("%8s %8s %6" PRId64 "  %s\n", wording_seconds(below_s).text,
               wording_percent(below_s / waits->critical_s).text, (int64_t)next->rank,
               name_of(summary, next).text);
    }
}

static void print_rounds(const struct summary *summary)
{
    const struct replay *replay = &summary->waits.replay;
    size_t printed = 0;
    for (const struct rounds *rounds = replay->rounds.items;
         rounds < replay->rounds.items + replay->rounds.count &&
         printed < summary_limit(summary, ROUND_LINES);
         rounds++) {
        if (rounds->count < 2 || rounds->members < 2 ||
            rounds->imbalance_ns / 1e9 < SMALLEST_SHARE * summary->profile.facts.runtime_s)
            continue;
        if (!printed++)
            printf("\n%8s %8s %8s %8s  imbalance over time\n", "by round", "in total", "rounds",
                   "changes");
        printf("%8s %8s %8s %8s  %s\n", wording_seconds(rounds->imbalance_ns / 1e9).text,
               wording_seconds(round_imbalance_ns(&rounds->total) / 1e9).text,
               wording_count(rounds->count).text, wording_count(rounds->changes).text,
               rounds->function < 0
                   ? "between collectives of all ranks"
                   : wording_function(&summary->profile.functions[rounds->function], 60).text);
    }
}

void summary_print_waits(const struct summary *summary)
{
    const struct waits *waits = &summary->waits;
    printf("\nCommunication %s = serialisation %s x transfer %s; on an instant network: %s\n",
           wording_percent(summary->profile.facts.communication_efficiency).text,
           wording_percent(waits->serialisation).text, wording_percent(waits->transfer).text,
           wording_seconds(waits->ideal_s).text);
    print_sites(summary);
    print_causes(summary);
    print_critical_path(summary);
    print_rounds(summary);
}

void summary_print_matching(const struct summary *summary)
{
    const struct replay *replay = &summary->waits.replay;
    const struct replay_counts *matching = &replay->counts;
    const struct replay_sample *sample = &replay->sample;
    struct words ranks = {"all"}, rounds = {"the"}, time = {""};
    if (sample->weights)
        TEXT_SET(ranks.text, "%" PRId64 " chosen", sample->ranks);
    if (sample->stretches.count)
        TEXT_SET(rounds.text, "about %.2g%% of the", 100 * sample->share);
    if (sample->until_ns)
        TEXT_SET(time.text, " in the first %s",
                 wording_seconds((double)sample->until_ns / 1e9).text);
    if (replay_sample_is_part(sample))
        printf("Waits are estimated from %s rounds of %s ranks%s; --waits reads all.\n",
               rounds.text, ranks.text, time.text);
    else if (summary->by_wait ||
             (summary->profile.facts.complete &&
              (matching->unmatched_messages || matching->unmatched_collectives)))
        printf("Matched: %s messages and %s collectives. Unmatched, and in no wait: %s and %s.\n",
               wording_count(matching->messages).text, wording_count(matching->collectives).text,
               wording_count(matching->unmatched_messages).text,
               wording_count(matching->unmatched_collectives).text);
    if (summary->by_wait && replay->counts.corrections)
        printf("Clocks were put forward %s times, by up to %s, so that no message arrives early.\n",
               wording_count(replay->counts.corrections).text,
               wording_seconds((double)replay->largest_correction_ns / 1e9).text);
}

static void print_matrix(const struct profile *profile)
{
    int64_t ranks = profile->facts.ranks, block = (ranks + MATRIX_SIDE - 1) / MATRIX_SIDE,
            side = (ranks + block - 1) / block;
    double bytes[MATRIX_SIDE][MATRIX_SIDE] = {{0}};
    bool sent[MATRIX_SIDE][MATRIX_SIDE] = {{false}};
    struct rows rows = {0};
    FOR_EACH (rank, profile->ranks) {
        int64_t from = rank->rank;
        if (!profile_read(profile, TABLE_MESSAGES, from, &rows) ||
            !trace_check_range(profile->trace, TABLE_MESSAGES, &rows, MESSAGES_to, 0, ranks))
            break;
        for (size_t i = 0; i < rows.count; i++) {
            bytes[from / block][rows.numbers[MESSAGES_to][i] / block] +=
                (double)rows.numbers[MESSAGES_bytes][i];
            sent[from / block][rows.numbers[MESSAGES_to][i] / block] = true;
        }
    }
    rows_free(&rows);
    printf(block > 1 ? "\nBytes sent point to point, by blocks of %" PRId64 " ranks\n"
                     : "\nBytes sent point to point\n",
           block);
    printf("%9s", "from \\ to");
    for (int64_t to = 0; to < side; to++)
        printf(" %8" PRId64, to * block);
    for (int64_t from = 0; from < side; from++) {
        printf("\n%9" PRId64, from * block);
        for (int64_t to = 0; to < side; to++)
            printf(" %8s", sent[from][to] ? wording_bytes(bytes[from][to]).text : ".");
    }
    putchar('\n');
}

void summary_print_messages(const struct summary *summary)
{
    const struct replay *replay = &summary->waits.replay;
    print_matrix(&summary->profile);
    int64_t most = 0;
    for (int class = 0; class < SIZE_CLASSES; class ++)
        most = replay->counts.sizes[class] > most ? replay->counts.sizes[class] : most;
    if (most)
        printf("\n%9s %8s %8s  sizes, of all ranks' sends on the timeline\n", "from", "messages",
               "bytes");
    for (int class = 0; class < SIZE_CLASSES; class ++) {
        if (!replay->counts.sizes[class])
            continue;
        printf("%9s %8s %8s  ", wording_bytes(class ? ldexp(1, class - 1) : 0).text,
               wording_count(replay->counts.sizes[class]).text,
               wording_bytes((double)replay->counts.size_bytes[class]).text);
        for (int i = 0;
             (double)i < (double)replay->counts.sizes[class] * BAR_COLUMNS / (double)most; i++)
            putchar('#');
        putchar('\n');
    }
}
