/* The Valgrind tool as a source of counts. */
#ifndef MPYPROF_EMULATED_SOURCE_H
#define MPYPROF_EMULATED_SOURCE_H

#include "lib/papi_source.h"

/* Double precision, then single. False unless the process runs under the tool. */
bool emulated_source_read(bool all_threads, long long values[2]);
/* Fills the list likewise. */
bool emulated_source_choose(struct event_list *events);

#endif
