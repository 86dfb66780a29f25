/* PAPI as a source of counts, loaded late and apart from any PAPI that the program uses. */
#ifndef MPYPROF_PAPI_SOURCE_H
#define MPYPROF_PAPI_SOURCE_H

#include "format/spool_format.h"
#include "lib/settings.h"

struct event_list {
    int count;
    int flops; /* index of the event that counts floating-point operations, or -1 */
    char names[SPOOL_MAX_COUNTERS][128];
    char note[256]; /* why no event does */
};

/* Keeps the events that really count here; a named one that does not adds to the warnings. */
void papi_source_choose(struct event_list *events, struct settings *given);

/* An event set belongs to the thread that started it. */
bool papi_source_start(const struct event_list *events, int *event_set);
bool papi_source_read(int event_set, long long *values);
void papi_source_stop(int event_set);

#endif
