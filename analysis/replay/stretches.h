/*
 * This module chooses the times of a long run that are replayed, and says what each of them stands
 * for.
 */
#pragma once

#include "analysis/timeline/events.h"

/* An event belongs to the stretch in which it ends. */
struct stretch {
    int64_t until_ns;
    double scale; /* by which all that is found in it is multiplied, or STRETCH_SKIPPED */
};

#define STRETCH_SKIPPED (-1.0)

/* The stretches are in order. The last one lasts until INT64_MAX. */
typedef ARRAY(struct stretch) stretch_list;

/* Named tracks, and other threads that never communicate, take no part in any replay. A thread
 * that has handed its work over is replayed as a part of the main thread. */
static inline bool replay_covers(const struct thread *thread)
{
    return thread->events && !thread->name[0] && !thread->has_handed_over &&
           (thread->operations || thread->is_main);
}

/*
 * Chooses about `share` of the first `events` events of the busiest thread, from all over that
 * time, and the ends of the other thread's long waits. A failure is left in the trace.
 */
void stretches_choose(stretch_list *stretches, struct trace *trace, const struct thread *busiest,
                      int64_t events, double share, const struct thread *most_waiting);
/* Replaces whatever the list had between two times. Returns false when out of memory. */
bool stretches_set(stretch_list *stretches, int64_t from_ns, int64_t until_ns, double scale);
