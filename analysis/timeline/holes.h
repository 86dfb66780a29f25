/*
 * This module tells what a thinned timeline lacks. In a hole, a thread has only its rare and its
 * long calls. A stall is a long time in which none of a thread's calls ended; all ranks have the
 * calls around its end.
 */
#pragma once

#include "analysis/timeline/nesting.h"

/* Once `interval_set_merge` has been called, a set's intervals are in order and apart. */
typedef ARRAY(struct interval) interval_set;

void interval_set_merge(interval_set *set);
/* Returns the first interval that ends after `ns`, or the end of the set. */
const struct interval *interval_set_from(const interval_set *set, int64_t ns);
bool interval_set_holds(const interval_set *set, int64_t ns);
/* Returns the first time after `ns` at which an interval begins or ends, or INT64_MAX. */
int64_t interval_set_next_edge(const interval_set *set, int64_t ns);
int64_t interval_set_overlap_ns(const interval_set *set, struct interval interval);

static inline bool trace_is_thinned(const struct trace *trace)
{
    return trace->rows[TABLE_HOLES] > 0;
}

/*
 * These add the thread's holes or its stalls to the set, and leave the set merged. On failure the
 * trace says why.
 */
bool holes_read(interval_set *set, struct trace *trace, const struct thread *thread);
bool holes_read_stalls(interval_set *set, struct trace *trace, const struct thread *thread);

/*
 * Returns the sum of the events in the holes of one thread or, if `thread` is -1, of the whole
 * rank.
 */
int64_t holes_count_events(struct trace *trace, int64_t rank, int64_t thread);
/*
 * Returns the modulus by which the holes' messages are counted, or 0 if they are counted by their
 * whole tags.
 */
int64_t holes_tag_modulus(struct trace *trace);
