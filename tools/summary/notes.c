/* The text report's last lines: counters, overhead, and whatever the trace is short of. */
#include "common/rank_list.h"
#include "tools/summary/summary.h"
#include "tools/wording.h"

#include <math.h>
#include <stdio.h>

static const struct {
    enum shortfall shortfall;
    const char *meaning;
} shortfall_meanings[] = {
    {SHORTFALL_DAMAGED, "The spool was damaged, and only part of it was read"},
    {SHORTFALL_NO_BACK_END, "MPI calls were not recorded, for want of a back end"},
    {SHORTFALL_PYTHON_UNKNOWN, "This Python is not a known version; calls may be missing"},
    {SHORTFALL_PYTHON_HOOK_TAKEN, "Another tool took Python's hook; calls or lines may be missing"},
    {SHORTFALL_CALLS_LOST, "Some calls were too deep, or found no room, and are not counted"},
    {SHORTFALL_SPOOL_FAILED, "The spool ran out of room, or was deleted; the timeline ends early"},
    {SHORTFALL_TIMELINE_CAPPED, "The timeline ends at MPYPROF_MAX_TIMELINE; totals are exact"},
    {SHORTFALL_PATHS_FOLDED, "Call paths past the limit were folded; totals are exact"},
    {SHORTFALL_FUNCTIONS_MERGED, "Functions past the limit count as <other functions>"},
    {SHORTFALL_SAMPLING_FAILED,
     "Sampling needs Linux 5.10, /proc, process_vm_readv and a thread, and lacked one"},
    {SHORTFALL_SAMPLES_MERGED, "Sampled paths past the limit were cut short"},
    {SHORTFALL_ORDER_LOST, "Too many kinds of message went by in a pause to match any"},
    {SHORTFALL_REGIONS_MISMATCHED,
     "Some pops did not match their pushes; the job's log says where"},
    {SHORTFALL_COMMUNICATORS_UNNAMED, "Communicators past the limit are unidentified"},
};

/* Prints the line if any rank is in `state`, or, given a `shortfall`, has that. */
static void note_ranks(const struct profile *profile, enum rank_state state, int64_t shortfall,
                       const char *meaning)
{
    bool *members = calloc((size_t)profile->facts.ranks, sizeof *members);
    size_t count = 0;
    for (size_t i = 0; i < profile->ranks.count && members; i++) {
        const struct rank_profile *rank = &profile->ranks.items[i];
        count += members[rank->rank] =
            shortfall ? rank->shortfalls & shortfall : rank->state == state;
    }
    if (count) {
        char list[28];
        rank_list_format(list, sizeof list, members, (size_t)profile->facts.ranks);
        printf("%s (rank%s %s).\n", meaning, count > 1 ? "s" : "", list);
    }
    free(members);
}

static void print_overhead(const struct profile *profile)
{
    const struct rank_profile *most = NULL;
    FOR_EACH (rank, profile->ranks)
        if (!isnan(rank->overhead_s) && (!most || rank->overhead_s > most->overhead_s))
            most = rank;
    if (most)
        printf("Estimated profiler overhead: up to %s a rank, %s of its time with start-up.\n",
               wording_seconds(most->overhead_s).text,
               wording_percent(most->overhead_s / most->lifetime_s).text);
    struct tiny_calls tiny = tiny_calls_find(profile);
    if (profile->less_overhead)
        puts("The functions' times are estimates, with it taken out; the ranks' times and waits "
             "are not.");
    else if (tiny.exclude[0])
        printf("Tiny calls cause most of it; see --less-overhead. To leave out %s of all calls, "
               "set\n  "
               "MPYPROF_EXCLUDE='%s'\n",
               wording_percent(tiny.share).text, tiny.exclude);
}

static void print_scope(const struct profile *profile)
{
    double paused_s = 0;
    FOR_EACH (rank, profile->ranks)
        paused_s = fmax(paused_s, rank->paused_s);
    if (paused_s > 0)
        printf("Recording was paused for up to %s a rank; no figure counts that time.\n",
               wording_seconds(paused_s).text);
    if (profile->region && (profile->shortfalls & SHORTFALL_PATHS_FOLDED))
        puts("Calls on folded paths cannot be placed within the region, and are not listed.");
}

void summary_print_notes(const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    putchar('\n');
    note_ranks(profile, RANK_MISSING, 0,
               "Incomplete: nothing was found of some ranks, and no figure counts them");
    note_ranks(profile, RANK_INCOMPLETE, 0,
               "Incomplete: running calls were closed at the last sign of life");
    for (size_t i = 0; i < COUNT_OF(shortfall_meanings); i++)
        if (profile->shortfalls & shortfall_meanings[i].shortfall)
            note_ranks(profile, RANK_COMPLETE, shortfall_meanings[i].shortfall,
                       shortfall_meanings[i].meaning);
    print_scope(profile);
    summary_print_matching(summary);
    if (summary_is_sampled(summary))
        summary_print_sample_notes(summary);
    summary_print_counters(summary);
    if (flops_have_real_times(profile))
        print_overhead(profile);
}
