/*
 * This module visits a thread's events as entries and exits in the order of time, in memory that
 * stays flat.
 */
#pragma once

#include "analysis/timeline/events.h"

#include <sys/param.h>

struct interval {
    int64_t from_ns;
    int64_t to_ns;
};

#define INTERVAL_ALL ((struct interval){INT64_MIN, INT64_MAX})

static inline bool interval_is_all(struct interval interval)
{
    return interval.from_ns == INT64_MIN && interval.to_ns == INT64_MAX;
}

static inline bool interval_holds(struct interval interval, int64_t ns)
{
    return interval.from_ns <= ns && ns <= interval.to_ns;
}

/*
 * Returns the part of `other` that lies within `interval`. If there is none, the result is empty
 * and still lies within `interval`.
 */
static inline struct interval interval_common(struct interval interval, struct interval other)
{
    int64_t from_ns = MIN(MAX(other.from_ns, interval.from_ns), interval.to_ns);
    return (struct interval){from_ns, MAX(MIN(other.to_ns, interval.to_ns), from_ns)};
}

/* `at_ns` lies within the interval and never goes back. The event's operations can be read. */
typedef void nesting_visitor(void *context, const struct event *event, bool enters, int64_t at_ns);

/* Visits the events that touch the interval. `events` is open on the thread's rank. */
bool nesting_walk(struct events *events, const struct thread *thread, struct interval interval,
                  nesting_visitor *visit, void *context);
