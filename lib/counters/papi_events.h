/*
 * This module reads counts from PAPI, which it loads late and apart from any PAPI that the program
 * uses.
 */
#pragma once

#include "common/text.h"
#include "format/spool_format.h"
#include "lib/settings/settings.h"

enum { MOST_EVENTS = SPOOL_MAX_COUNTERS - 1 };

struct event_list {
    int count;
    char names[MOST_EVENTS][128];
    enum counter_role roles[MOST_EVENTS];
    char note[256]; /* why none counts floating-point operations, or empty */
};

/* Keeps the events that really count here; a named one that does not adds to the warnings. */
void papi_events_choose(struct event_list *events, struct settings *given);

/* Adds an event, unless it is there already. `name` may have a label such as `flops=`. */
bool papi_events_add(struct event_list *events, const char *name, const struct settings *given,
                     struct failure *failure);

/* PAPI can attach only the processor's events, and only where there is a PMU. */
enum event_scope {
    EVENTS_OWN,       /* of the calling thread, which alone can read them */
    EVENTS_ATTACHED,  /* of `thread_id`; any thread can read them */
    EVENTS_INHERITED, /* as EVENTS_ATTACHED, with the threads that it goes on to start */
};

bool papi_events_start(const struct event_list *events, enum event_scope scope, int thread_id,
                       int *event_set);
bool papi_events_read(int event_set, long long *values);
void papi_events_stop(int event_set);
void papi_events_end_thread(void);
