/* The Valgrind tool as a source of counts. */
#pragma once

#include "lib/counters/papi_events.h"

/* Double precision, then single. False unless the process runs under the tool. */
bool emulated_events_read(bool all_threads, long long values[2]);
/* Lists those two events. False unless the process runs under the tool. */
bool emulated_events_choose(struct event_list *events);
