/* This module reads counts of floating-point operations from the Valgrind tool. */
#pragma once

#include "lib/counters/papi_events.h"

/*
 * Reads the count in double precision, and then the count in single. It returns false unless the
 * process runs under the tool.
 */
bool emulated_events_read(bool all_threads, long long values[2]);
/*
 * Lists the two events that emulated_events_read counts. It returns false unless the process runs
 * under the tool.
 */
bool emulated_events_choose(struct event_list *events);
