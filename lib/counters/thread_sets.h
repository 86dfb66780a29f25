/*
 * This module keeps the one PAPI event set of each thread, which the thread's track and
 * mpyprof.count() share. PAPI pins a set's events to the processor's few counters, and the kernel
 * stops a second pinned set that does not fit beside the first. A set may be restarted at any time;
 * its totals go on from where they were.
 */
#pragma once

#include "lib/counters/papi_events.h"

/*
 * Starts counting for the calling thread's track. All tracks pass one list as `events`, which must
 * last.
 */
bool thread_sets_join(const struct event_list *events);
bool thread_sets_read_own(long long values[MOST_EVENTS]);
void thread_sets_leave(void);

/*
 * The next three functions serve the blocks of mpyprof.count(), and allow one caller at a time.
 *
 * Adds `names`, separated by commas, to `events`, which begin with the tracks' events. They are
 * counted on all threads, present and future, or else on this one. After a refusal, `events` is as
 * it was.
 */
bool thread_sets_widen(struct event_list *events, const char *names, struct failure *failure);
/* Sets `events` to those that `values` are of. Returns whether they cover all threads. */
bool thread_sets_read_all(struct event_list *events, long long values[MOST_EVENTS]);
/* Goes back to what the tracks need. */
void thread_sets_narrow(void);
