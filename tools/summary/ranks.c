/* The text report's table of ranks. A large job shows its extremes and a spread between them. */
#include "tools/summary/summary.h"
#include "tools/wording.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { RANK_LINES = 8, BAR_COLUMNS = 20, SHORT_BAR_COLUMNS = 10 };

static int bar_length(double seconds, double runtime_s, int columns)
{
    double length = seconds / runtime_s * columns + 0.5;
    return length > columns ? columns : length > 0 ? (int)length : 0;
}

static void print_rank(const struct profile *profile, const struct rank_profile *rank)
{
    if (rank->state == RANK_MISSING) {
        printf("%6" PRId64 "  missing\n", rank->rank);
        return;
    }
    bool shown = profile->is_often_off_core;
    int columns = shown ? SHORT_BAR_COLUMNS : BAR_COLUMNS;
    char bar[BAR_COLUMNS + 1] = "", place[256];
    double runtime_s = profile->facts.runtime_s, blocked_s = shown ? fmax(rank->blocked_s, 0) : 0,
           descheduled_s = shown ? fmax(rank->descheduled_s, 0) : 0,
           computing_s = rank->useful_s - blocked_s - descheduled_s;
    memset(bar, '.', (size_t)bar_length(rank->useful_s + rank->comm_s, runtime_s, columns));
    memset(bar, '!', (size_t)bar_length(rank->useful_s, runtime_s, columns));
    memset(bar, '-', (size_t)bar_length(rank->useful_s - descheduled_s, runtime_s, columns));
    memset(bar, '#', (size_t)bar_length(computing_s, runtime_s, columns));
    TEXT_SET(place, "%s: %s", wording_fit(rank->host, 16).text, rank->cpus[0] ? rank->cpus : "?");
    printf("%6" PRId64 " %9s ", rank->rank, wording_seconds(computing_s).text);
    if (shown)
        printf("%9s %9s ", wording_seconds(rank->blocked_s).text,
               wording_seconds(rank->descheduled_s).text);
    printf("%9s  %-*s %*s  ", wording_seconds(rank->comm_s).text, columns, bar, shown ? 9 : 11,
           wording_memory(rank->peak_memory_bytes).text);
    if (profile->facts.python[0])
        printf("%7s  ", wording_seconds(rank->import_s).text);
    if (flops_are_notable(profile))
        printf("%7s  ", flops_have_real_times(profile)
                            ? wording_giga(flops_per_s(profile, rank)).text
                            : wording_count(rank->flops).text);
    puts(wording_fit(place, (flops_are_notable(profile) ? 20 : 29) - (shown ? 8 : 0)).text);
}

static int slowest_first(const void *left, const void *right)
{
    const struct rank_profile *a = *(const struct rank_profile *const *)left,
                              *b = *(const struct rank_profile *const *)right;
    double a_s = fmax(a->useful_s, -1), b_s = fmax(b->useful_s, -1);
    return a_s != b_s ? ORDER(b_s, a_s) : ORDER(a, b);
}

static bool print_spread(const struct profile *profile)
{
    const struct rank_profile **sorted = calloc(profile->ranks.count, sizeof(void *));
    if (!sorted)
        return trace_out_of_memory(profile->trace);
    size_t count = 0;
    for (size_t i = 0; i < profile->ranks.count; i++)
        if (profile->ranks.items[i].state != RANK_MISSING)
            sorted[count++] = &profile->ranks.items[i];
    qsort(sorted, count, sizeof(void *), slowest_first);
    /* The three slowest, then evenly through the rest to the fastest. */
    for (size_t line = 0; line < RANK_LINES - 1 && line < count; line++)
        print_rank(profile, sorted[line < 3 || count < RANK_LINES
                                       ? line
                                       : 2 + (count - 3) * (line - 2) / (RANK_LINES - 4)]);
    printf("        (of %zu ranks, the slowest and a spread down to the fastest; --per-rank lists "
           "all)\n",
           profile->ranks.count);
    free(sorted);
    return true;
}

void summary_print_ranks(const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    const char *precision = flops_only_precision(profile);
    struct words legend;
    TEXT_SET(legend.text, "%s. %s", profile->is_often_off_core ? "" : "# compute  ",
             summary_comm_name(profile));
    if (profile->is_often_off_core)
        printf("%6s %9s %9s %9s %9s  %*s  ", "rank", "# compute", "- blocked", "! no core",
               legend.text, SHORT_BAR_COLUMNS + 10, "peak memory");
    else
        printf("%6s %9s %9s  %-*s %11s  ", "rank", "compute", summary_comm_name(profile),
               BAR_COLUMNS, legend.text, "peak memory");
    printf("%s%shost: CPUs\n", profile->facts.python[0] ? "imports  " : "",
           !flops_are_notable(profile)       ? ""
           : !flops_have_real_times(profile) ? "  FLOPs  "
           : !precision                      ? "GFLOP/s  "
           : precision[0] == 'd'             ? "DP GF/s  "
                                             : "SP GF/s  ");
    if (profile->ranks.count > RANK_LINES && !summary->per_rank) {
        print_spread(profile);
        return;
    }
    for (size_t i = 0; i < profile->ranks.count; i++)
        print_rank(profile, &profile->ranks.items[i]);
}
