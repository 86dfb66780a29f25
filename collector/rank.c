#include "collector/rank.h"

#include "collector/children_bound.h"
#include "collector/endings.h"
#include "collector/main_thread.h"
#include "collector/unwatched_kernels.h"

static bool add_process(struct rank *rank, const struct spool_input *input, struct failure *failure)
{
    if (!ARRAY_RESERVE(rank->processes, 1))
        return failure_set(failure, "out of memory");
    struct process *process = &rank->processes.items[rank->processes.count];
    if (!process_load(process, input, failure))
        return false;
    endings_prepare(process);
    bool is_rank_itself = !rank->processes.count;
    if ((is_rank_itself && !main_thread_choose(process)) || !process_time_counted_calls(process) ||
        !process_merge_samples(process) || !unwatched_kernels_add(process)) {
        process_free(process);
        return failure_set(failure, "out of memory reading %s", input->state_path);
    }
    process_spill(process);
    rank->processes.count++;
    return true;
}

bool rank_load(struct rank *rank, const struct spool_input *owner,
               const struct spool_inputs *inputs, struct failure *failure)
{
    if (!add_process(rank, owner, failure))
        return false;
    size_t threads = rank->processes.items[0].tracks.count;
    for (const struct spool_input *child = NULL;
         (child = spool_inputs_next(inputs, owner, child));) {
        struct failure ignored = {""};
        if (child == owner)
            continue;
        if (add_process(rank, child, &ignored))
            threads += rank->processes.items[rank->processes.count - 1].tracks.count;
        else
            rank->processes.items[0].damaged = true;
    }
    shipped_functions_place(rank->processes.items, rank->processes.count, &rank->placed_functions);
    rank->clock = rank->processes.items[0].header->aligned;
    if (children_bound_apply(rank->processes.items, rank->processes.count))
        rank->rows_by_thread = calloc(threads + 1, sizeof *rank->rows_by_thread);
    if (!rank->rows_by_thread)
        rank_free(rank);
    return rank->rows_by_thread || failure_set(failure, "out of memory");
}

void rank_free(struct rank *rank)
{
    FOR_EACH (process, rank->processes)
        process_free(process);
    FOR_EACH (function, rank->placed_functions)
        free(*function);
    free(rank->placed_functions.items);
    free(rank->processes.items);
    free(rank->rows_by_thread);
    *rank = (struct rank){0};
}

void ranks_settle_clocks(struct rank *ranks, size_t count)
{
    const struct spool_header *zero = NULL;
    bool aligned = true;
    struct map longest = {0}; /* by clock: the header whose readings lie furthest apart */
    for (size_t i = 0; i < count; i++) {
        const struct spool_header *header = rank_header(&ranks[i]);
        if (!header)
            continue;
        if (!zero)
            zero = header;
        aligned &= header->aligned.ns_per_tick > 0;
        const struct spool_header *other =
            (const void *)(uintptr_t)map_get(&longest, header->clock_domain);
        if (!other || header->last.ns - header->first.ns > other->last.ns - other->first.ns)
            map_put(&longest, header->clock_domain, (uintptr_t)header);
    }
    for (size_t i = 0; i < count && !aligned; i++) {
        const struct spool_header *header = rank_header(&ranks[i]);
        if (!header)
            continue;
        const struct spool_header *best =
            (const void *)(uintptr_t)map_get(&longest, header->clock_domain);
        if (!best)
            best = header;
        bool shared = header->clock_domain == zero->clock_domain;
        const struct spool_header *origin = shared ? zero : best;
        int64_t origin_ns = origin->first_unix_ns - zero->first_unix_ns;
        ranks[i].clock =
            (struct clock_map){.ticks = origin->first.ticks,
                               .ns = origin_ns,
                               .ns_per_tick = clock_pairs_ns_per_tick(best->first, best->last),
                               .offset_ns = zero->first.ns + origin_ns - origin->first.ns,
                               .error_ns = shared ? 0 : TRACE_UNKNOWN};
    }
    map_free(&longest);
}

enum rank_state rank_state(const struct rank *rank)
{
    const struct spool_header *header = rank_header(rank);
    if (!header)
        return RANK_MISSING;
    if (header->end_ticks && !rank->processes.items[0].damaged)
        return RANK_COMPLETE;
    return RANK_INCOMPLETE;
}

struct rank_span rank_span(const struct rank *rank)
{
    const struct spool_header *header = rank_header(rank);
    struct rank_span span = {.useful_ns = TRACE_UNKNOWN, .mpi_ns = TRACE_UNKNOWN};
    if (!header)
        return span;
    const struct process *process = &rank->processes.items[0];
    const struct process_track *track = process_main_track(process);
    span.start_ns =
        rank_time_ns(rank, header->init_ticks ? header->init_ticks : header->first.ticks);
    span.end_ns = rank_time_ns(rank, process_job_end_ticks(process));
    if (span.end_ns < span.start_ns)
        span.end_ns = span.start_ns;
    span.paused_ns = rank_duration_ns(rank, header->paused_ticks);
    if (header->paused_since_ticks && rank_time_ns(rank, header->paused_since_ticks) < span.end_ns)
        span.paused_ns += span.end_ns - rank_time_ns(rank, header->paused_since_ticks);
    if (span.paused_ns < 0 || span.paused_ns > span.end_ns - span.start_ns)
        span.paused_ns = span.end_ns - span.start_ns;
    int64_t recorded_ns = span.end_ns - span.start_ns - span.paused_ns;
    uint32_t hides_waits = SHORTFALL_NO_BACK_END | SHORTFALL_NCCL_UNSEEN;
    if (header->ends_apart)
        hides_waits |= SHORTFALL_TORCH_UNSEEN;
    if (track && !(header->shortfalls & hides_waits)) {
        int64_t comm_ticks = process_job_end_comm_ticks(process, track);
        span.mpi_ns = rank_duration_ns(rank, comm_ticks - header->init_comm_ticks);
        if (span.mpi_ns > recorded_ns)
            span.mpi_ns = recorded_ns;
        span.useful_ns = recorded_ns - span.mpi_ns;
    }
    return span;
}
