/*
 * This file prints the summary's last lines: counters, overhead, and whatever the trace is short
 * of.
 */
#include "common/rank_list.h"
#include "tools/summary/summary.h"
#include "tools/wording.h"

#include <math.h>
#include <string.h>

/* With any of TOTALS_INEXACT's shortfalls, the totals may lack calls. */
enum {
    TOTALS_INEXACT = SHORTFALL_CALLS_LOST | SHORTFALL_DAMAGED | SHORTFALL_NO_BACK_END |
                     SHORTFALL_TORCH_UNSEEN | SHORTFALL_PYTHON_UNKNOWN |
                     SHORTFALL_PYTHON_HOOK_TAKEN | SHORTFALL_GPU_UNSEEN |
                     SHORTFALL_GPU_RECORDS_LOST | SHORTFALL_NCCL_UNSEEN,
    SPARES_TOTALS =
        SHORTFALL_TIMELINE_CAPPED | SHORTFALL_PATHS_FOLDED | SHORTFALL_CHILDREN_OFF_TIMELINE,
    SHORTAGES = SHORTFALL_SPOOL_FAILED | SHORTFALL_NO_DESCRIPTORS | SHORTFALL_NO_MEMORY,
};

static const struct {
    enum shortfall shortfall;
    const char *meaning;
} shortfall_meanings[] = {
    {SHORTFALL_DAMAGED, "The spool was damaged, and only part of it was read"},
    {SHORTFALL_NO_BACK_END, "MPI calls were not recorded, for want of a back end"},
    {SHORTFALL_TORCH_UNSEEN,
     "Some of PyTorch's communication was not recorded; the job's log says why"},
    {SHORTFALL_GPU_UNSEEN, "GPU work was not recorded, or only in part; the job's log says why"},
    {SHORTFALL_NCCL_UNSEEN, "Efficiencies are unknown: NCCL was used, but could not be seen"},
    {SHORTFALL_DEVICE_WAITS_UNRECORDED,
     "Efficiencies are unknown: waits for NCCL need CUPTI and a whole timeline"},
    {SHORTFALL_DEVICE_WAITS_OUTSIDE_CUDA,
     "Efficiencies are unknown: no thread waited for NCCL in a call of CUDA"},
    {SHORTFALL_NCCL_BY_KERNELS, "NCCL is known only by its kernels, so its waits have no causes"},
    {SHORTFALL_PYTHON_UNKNOWN, "This Python is not a known version; calls may be missing"},
    {SHORTFALL_PYTHON_HOOK_TAKEN, "Another tool took Python's hook; calls or lines may be missing"},
    {SHORTFALL_SPOOL_FAILED, "The spool ran out of room, or was deleted"},
    {SHORTFALL_NO_DESCRIPTORS, "Recording ran out of file descriptors; see ulimit -n"},
    {SHORTFALL_NO_MEMORY, "Recording ran out of memory or address space; see ulimit -v"},
    {SHORTFALL_TOO_MANY_THREADS, "More threads ran at once than can be recorded"},
    {SHORTFALL_TIMELINE_CAPPED, "The timeline ends at MPYPROF_MAX_TIMELINE"},
    {SHORTFALL_CHILDREN_OFF_TIMELINE, "Some calls of child processes are not on the timeline"},
    {SHORTFALL_PATHS_FOLDED, "Call paths past the limit were folded"},
    {SHORTFALL_ANNOTATIONS_MERGED,
     "Names past the limit count as <other marks> or <other regions>"},
    {SHORTFALL_FUNCTIONS_MERGED, "Functions past the limit count as <other functions>"},
    {SHORTFALL_SAMPLING_FAILED,
     "Sampling needs Linux 5.10, /proc, process_vm_readv and a thread, and lacked one"},
    {SHORTFALL_SAMPLES_MISSING,
     "Sampling stopped or could not start, so lines and ~ times miss part of the run"},
    {SHORTFALL_SAMPLES_MERGED, "Sampled paths past the limit were cut short"},
    {SHORTFALL_ORDER_LOST, "Messages went uncounted, in a pause or a shortage, so none is matched"},
    {SHORTFALL_REGIONS_MISMATCHED,
     "Some pops did not match their pushes; the job's log says where"},
    {SHORTFALL_COMMUNICATORS_UNNAMED, "Communicators past the limit are unidentified"},
};

/* Prints `meaning` if any rank has the `shortfall` or, if that is 0, if any rank is in `state`. */
static void note_ranks(struct sheet *sheet, const struct profile *profile, enum rank_state state,
                       int64_t shortfall, const char *meaning)
{
    bool *members = calloc((size_t)profile->facts.ranks, sizeof *members);
    size_t count = 0;
    for (size_t i = 0; i < profile->ranks.count && members; i++) {
        const struct rank_profile *rank = &profile->ranks.items[i];
        if (shortfall)
            members[rank->rank] = rank->shortfalls & shortfall;
        else
            members[rank->rank] = rank->state == state;
        count += members[rank->rank];
    }
    if (count) {
        char list[28];
        rank_list_format(list, sizeof list, members, (size_t)profile->facts.ranks);
        sheet_say(sheet, "%s (rank%s %s).", meaning, wording_plural(count), list);
    }
    free(members);
}

static int64_t sum_of_known(const struct profile *profile, int column, int64_t shortfalls)
{
    int64_t sum = 0;
    FOR_EACH (rank, profile->ranks) {
        int64_t value = profile->rank_rows.numbers[column][rank->rank];
        if (value > 0 && value < INT64_MAX - sum && (rank->shortfalls & shortfalls))
            sum += value;
    }
    return sum;
}

/* Prints what was lost, and how much. The shortfalls' lines follow, and give the causes. */
static void print_losses(struct sheet *sheet, const struct profile *profile)
{
    static const struct {
        int column;
        int64_t shortfalls;
        const char *what;
    } losses[] = {
        {RANKS_lost_calls, SHORTFALL_CALLS_LOST,
         "Calls that were too deep, or found no room, and are not counted"},
        {RANKS_lost_threads, SHORTFALL_CALLS_LOST,
         "Threads that went unrecorded, wholly or at first"},
        {RANKS_lost_children, SHORTFALL_CALLS_LOST,
         "Child processes that went unrecorded, wholly or at first"},
        {RANKS_lost_device_records, SHORTFALL_GPU_RECORDS_LOST,
         "Kernels and copies that CUPTI dropped, or that had not ended, and are not counted"},
        {RANKS_dropped_events, SHORTAGES, "Events missing from the timeline, which ends early"},
    };
    note_ranks(sheet, profile, RANK_COMPLETE, SHORTFALL_CALLS_LOST, "Some calls are not counted");
    for (size_t i = 0; i < COUNT_OF(losses); i++) {
        int64_t count = sum_of_known(profile, losses[i].column, losses[i].shortfalls);
        if (count)
            sheet_say(sheet, "%s: %lld.", losses[i].what, (long long)count);
    }
}

static void print_thinning(struct sheet *sheet, const struct profile *profile)
{
    double kept = 0;
    double dropped = 0;
    FOR_EACH (rank, profile->ranks) {
        if (rank->timeline_events > 0)
            kept += (double)rank->timeline_events;
        if (trace_rank_rows(profile->trace, TABLE_HOLES, rank->rank) && rank->dropped_events > 0)
            dropped += (double)rank->dropped_events;
    }
    if (dropped > 0)
        sheet_say(
            sheet,
            "The timeline was thinned to %.2g%% of its events, to fit MPYPROF_MAX_TIMELINE%s.",
            fmin(100 * kept / (kept + dropped), 99),
            profile->shortfalls & TOTALS_INEXACT ? "" : "; totals are exact");
    if (dropped > 0 && profile->uses_gpu)
        sheet_say(sheet, "The causes of the GPUs' waits and idle time are estimates.");
}

static void print_shortfalls(struct sheet *sheet, const struct profile *profile)
{
    print_thinning(sheet, profile);
    for (size_t i = 0; i < COUNT_OF(shortfall_meanings); i++) {
        int64_t shortfall = profile->shortfalls & shortfall_meanings[i].shortfall;
        bool exact = (shortfall & SPARES_TOTALS) && !(profile->shortfalls & TOTALS_INEXACT) &&
                     !profile->has_estimated_calls;
        char meaning[160];
        TEXT_SET(meaning, "%s", shortfall_meanings[i].meaning);
        if (exact)
            TEXT_ADD(meaning, "; totals are exact");
        if (shortfall)
            note_ranks(sheet, profile, RANK_COMPLETE, shortfall, meaning);
    }
}

/*
 * All of the job's ranks have a say, whichever are shown. A pattern may have matched on a missing
 * rank.
 */
static void print_unmatched_patterns(struct sheet *sheet, const struct profile *profile)
{
    const struct rows *rows = &profile->rank_rows;
    const char *rest = rows_text(rows, RANKS_unmatched_patterns, 0);
    for (rest += strspn(rest, " "); *rest; rest += strspn(rest, " ")) {
        char entry[TRACE_MAX_TEXT_BYTES];
        char shown[TRACE_MAX_TEXT_BYTES];
        int length = (int)strcspn(rest, " ");
        TEXT_SET(entry, "%.*s ", length, rest);
        rest += length;
        bool everywhere = true;
        for (size_t r = 1; r < (size_t)profile->facts.ranks && everywhere; r++)
            everywhere = strstr(rows_text(rows, RANKS_unmatched_patterns, r), entry);
        text_printable(shown, sizeof shown, entry);
        if (everywhere)
            sheet_say(sheet, "Warning: MPYPROF_%smatched nothing that ran.", shown);
    }
}

static void print_overhead(struct sheet *sheet, const struct profile *profile)
{
    const struct rank_profile *most = NULL;
    FOR_EACH (rank, profile->ranks)
        if (!isnan(rank->overhead_s) && (!most || rank->overhead_s > most->overhead_s))
            most = rank;
    if (most)
        sheet_say(sheet,
                  "Estimated profiler overhead: about %s a rank, %s of its time with start-up and "
                  "writing.",
                  wording_seconds(most->overhead_s + most->writing_s).text,
                  wording_percent((most->overhead_s + most->writing_s) /
                                  (most->lifetime_s + most->writing_s))
                      .text);
}

static void print_scope(struct sheet *sheet, const struct profile *profile)
{
    if (profile->restarts)
        sheet_say(sheet,
                  "This is restart %lld of an elastic job; each earlier attempt has a trace of its "
                  "own.",
                  (long long)profile->restarts);
    double paused_s = 0;
    FOR_EACH (rank, profile->ranks)
        paused_s = fmax(paused_s, rank->paused_s);
    if (paused_s > 0)
        sheet_say(sheet, "Recording was paused for up to %s a rank; no figure counts that time.",
                  wording_seconds(paused_s).text);
    if (profile->region && (profile->shortfalls & SHORTFALL_PATHS_FOLDED))
        sheet_say(sheet,
                  "Calls on folded paths cannot be placed within the region, and are not listed.");
    else if (profile->region && profile->region->misses_folded)
        sheet_say(
            sheet,
            "Libraries' brief calls may be on folded paths, and so count in their callers' rows.");
}

/* Where processes would help, a finding tells of these waits instead. */
static void print_gil_waits(struct sheet *sheet, const struct summary *summary)
{
    const double notable_share = 0.1;
    for (size_t i = 0; i < findings_shown(&summary->findings); i++)
        if (summary->findings.list[i].kind == FINDING_GIL)
            return;
    double gil_s = summary->python_threads.gil_s;
    if (gil_s > notable_share * summary->profile.facts.runtime_s)
        sheet_say(sheet,
                  "Threads waited %s a rank for the GIL; no function's own time counts that.",
                  wording_seconds(gil_s).text);
}

void summary_print_notes(struct sheet *sheet, const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    sheet_say(sheet, "%s", "");
    note_ranks(sheet, profile, RANK_MISSING, 0,
               "Incomplete: nothing was found of some ranks, and no figure counts them");
    note_ranks(sheet, profile, RANK_INCOMPLETE, 0,
               "Incomplete: running calls were closed at the last sign of life");
    print_losses(sheet, profile);
    print_shortfalls(sheet, profile);
    print_unmatched_patterns(sheet, profile);
    print_scope(sheet, profile);
    print_gil_waits(sheet, summary);
    summary_print_matching(sheet, summary);
    if (summary_is_sampled(summary))
        summary_print_sample_notes(sheet, summary);
    summary_print_counters(sheet, summary);
    if (profile->has_estimated_calls)
        sheet_say(sheet, "Counts with ~ are estimates, to save time on tiny calls; "
                         "MPYPROF_OVERHEAD=unlimited counts all.");
    if (flops_have_real_times(profile))
        print_overhead(sheet, profile);
}
