/*
 * This module loads a rank, which is its own process and then the processes that it started, all on
 * one clock.
 */
#pragma once

#include "collector/shipped_functions.h"
#include "format/trace_schema.h"

struct thread_rows {
    int64_t events;
    int64_t operations;
    int64_t dropped_events; /* in holes */
};

struct rank {
    ARRAY(struct process) processes; /* none if the rank is missing */
    struct clock_map clock;
    struct thread_rows *rows_by_thread; /* counted as the timeline is sized */
    placed_functions placed_functions;
    int64_t shortest_stall_ns; /* 0 unless some rank of the job has thinned its timeline */
};

struct rank_span {
    int64_t start_ns;
    int64_t end_ns;
    int64_t useful_ns; /* or TRACE_UNKNOWN */
    int64_t mpi_ns;    /* or TRACE_UNKNOWN */
    int64_t paused_ns;
};

/* Loads `owner` and its children among `inputs`. A child that cannot be read is left out. */
bool rank_load(struct rank *rank, const struct spool_input *owner,
               const struct spool_inputs *inputs, struct failure *failure);
void rank_free(struct rank *rank);

/*
 * If the ranks did not align their clocks, this makes one map for each clock, placed by the
 * calendar time.
 */
void ranks_settle_clocks(struct rank *ranks, size_t count);

enum rank_state rank_state(const struct rank *rank);
struct rank_span rank_span(const struct rank *rank);

/* Returns the header of the rank's own process, or NULL if the rank is missing. */
static inline const struct spool_header *rank_header(const struct rank *rank)
{
    if (!rank->processes.count)
        return NULL;
    return rank->processes.items[0].header;
}

/* Lets the spill's pages go. Call it after the work on each rank, in a pass over many ranks. */
static inline void rank_rest(const struct rank *rank)
{
    if (rank->processes.count)
        spill_rest(rank->processes.items->input->spill);
}

static inline int64_t rank_time_ns(const struct rank *rank, int64_t ticks)
{
    return clock_map_apply(&rank->clock, ticks);
}

/* The result is never negative, though two cores' counters may differ by a few ticks. */
static inline int64_t rank_duration_ns(const struct rank *rank, int64_t ticks)
{
    return ticks > 0 ? (int64_t)((double)ticks * rank->clock.ns_per_tick) : 0;
}
