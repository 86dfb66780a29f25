#include "analysis/totals/rank_profile.h"

#include "analysis/totals/overhead.h"

#include <math.h>
#include <sys/param.h>

static double seconds(int64_t duration_ns)
{
    if (duration_ns < 0)
        return NAN;
    return (double)duration_ns / 1e9;
}

static struct rank_profile describe_rank(struct trace *trace, const struct rows *rows, size_t r)
{
    int64_t *const *column = rows->numbers;
    bool missing = column[RANKS_state][r] == RANK_MISSING;
    bool reaches_end = column[RANKS_timeline_end_ns][r] >= column[RANKS_end_ns][r];
    bool has_holes = trace_rank_rows(trace, TABLE_HOLES, (int64_t)r) > 0;
    struct rank_profile rank = {
        .rank = (int64_t)r,
        .state = (enum rank_state)column[RANKS_state][r],
        .host = rows_text(rows, RANKS_host, r),
        .cpus = rows_text(rows, RANKS_cpus, r),
        .peak_memory_bytes = column[RANKS_peak_memory_bytes][r],
        .peak_with_children_bytes = column[RANKS_peak_with_children_bytes][r],
        .timeline_events = TRACE_UNKNOWN,
        .dropped_events = column[RANKS_dropped_events][r],
        .samples = column[RANKS_samples][r],
        .samples_cut = column[RANKS_samples_cut][r],
        .shortfalls = column[RANKS_shortfalls][r],
        .wall_s = NAN,
        .paused_s = NAN,
        .has_whole_timeline = reaches_end && !has_holes,
        .is_thinned = reaches_end && has_holes,
        .useful_s = seconds(column[RANKS_useful_ns][r]),
        .comm_s = seconds(column[RANKS_mpi_ns][r]),
        .mpi_s = seconds(column[RANKS_mpi_ns][r]),
        .hidden_s = seconds(column[RANKS_hidden_ns][r]),
        .device_wait_s = seconds(column[RANKS_device_wait_ns][r]),
        .io_s = seconds(column[RANKS_io_ns][r]),
        .overhead_s = seconds(column[RANKS_overhead_ns][r]),
        .writing_s = NAN,
        .lifetime_s = NAN,
        .import_s = NAN,
        .blocked_s = NAN,
        .descheduled_s = NAN,
        .all_descheduled_s = NAN,
        .blas_threads = column[RANKS_blas_threads][r],
        .peak_flops_per_s = column[RANKS_peak_flops_per_s][r],
        .peak_bytes_per_s = column[RANKS_peak_bytes_per_s][r],
    };
    if (missing)
        return rank;
    rank.timeline_events = trace_rank_rows(trace, TABLE_TIMELINE, (int64_t)r);
    rank.wall_s = seconds(column[RANKS_span_end_ns][r] - column[RANKS_span_start_ns][r] -
                          column[RANKS_paused_ns][r]);
    rank.paused_s = seconds(column[RANKS_paused_ns][r]);
    rank.writing_s = overhead_of_writing_s(trace, (int64_t)r);
    rank.lifetime_s = seconds(column[RANKS_end_ns][r] - column[RANKS_start_ns][r]);
    return rank;
}

/* Divides the main thread's time off a core into blocked and descheduled time. */
static void split_off_core(const struct rows *rows, struct rank_profile *rank)
{
    int64_t *const *column = rows->numbers;
    int64_t r = rank->rank;
    double running_s = seconds(column[RANKS_running_ns][r]);
    double queued_s = seconds(column[RANKS_queued_ns][r]);
    if (isnan(running_s + queued_s + rank->useful_s))
        return;
    double off_s = fmax(rank->wall_s - running_s, 0);
    double stolen_s = fmax(seconds(column[RANKS_stolen_ns][r]), 0) *
                      fmin(running_s / seconds(column[RANKS_cpus_busy_ns][r]), 1);
    /* Some kernels count a throttled thread as queued, and others as asleep. */
    rank->all_descheduled_s =
        fmin(fmax(queued_s, seconds(column[RANKS_throttled_ns][r])) + stolen_s, off_s);
    double outside_s =
        fmin(fmax(off_s - seconds(column[RANKS_off_core_mpi_ns][r]), 0), rank->useful_s);
    rank->blocked_s = fmin(off_s - rank->all_descheduled_s, outside_s);
    double least_s = fmax(seconds(column[RANKS_off_core_ns][r]), off_s - rank->comm_s);
    rank->descheduled_s =
        fmax(fmin(fmin(least_s, rank->useful_s) - rank->blocked_s, rank->all_descheduled_s), 0);
}

/* The kernel's counts and the hidden communication are known only for the whole span. */
static void limit_to_region(int64_t **column, int64_t r, const struct region *region)
{
    column[RANKS_span_end_ns][r] = column[RANKS_span_start_ns][r] + region->time_ns;
    column[RANKS_paused_ns][r] = 0;
    column[RANKS_hidden_ns][r] = TRACE_UNKNOWN;
    int64_t useful_ns = region->time_ns - region->mpi_ns;
    if (column[RANKS_useful_ns][r] >= 0) {
        column[RANKS_useful_ns][r] = useful_ns;
        column[RANKS_mpi_ns][r] = region->mpi_ns;
    }
    if (column[RANKS_io_ns][r] >= 0)
        column[RANKS_io_ns][r] = MIN(region->io_ns, useful_ns);
    if (column[RANKS_device_wait_ns][r] >= 0)
        column[RANKS_device_wait_ns][r] = MIN(region->device_wait_ns, useful_ns);
}

bool rank_profile_read(struct rank_profile *rank, struct trace *trace, struct rows *rank_rows,
                       int64_t number, struct region *region)
{
    if (region && rank_rows->numbers[RANKS_state][number] != RANK_MISSING) {
        if (!region_visit(region, number))
            return false;
        limit_to_region(rank_rows->numbers, number, region);
    }
    *rank = describe_rank(trace, rank_rows, (size_t)number);
    if (!region)
        split_off_core(rank_rows, rank);
    return true;
}

void rank_profile_wait_between_polls(struct rank_profile *rank, double waiting_s, double asleep_s)
{
    double movable_s = rank->useful_s - fmax(rank->io_s, 0) - fmax(rank->device_wait_s, 0);
    waiting_s = fmin(waiting_s, fmax(movable_s, 0));
    rank->between_polls_s = waiting_s;
    rank->asleep_between_polls_s = fmin(asleep_s, waiting_s);
    rank->useful_s -= waiting_s;
    rank->comm_s += waiting_s;
    if (isnan(rank->blocked_s))
        return;
    rank->blocked_s = fmin(fmax(rank->blocked_s - rank->asleep_between_polls_s, 0), rank->useful_s);
    rank->descheduled_s = fmin(rank->descheduled_s, rank->useful_s - rank->blocked_s);
}
