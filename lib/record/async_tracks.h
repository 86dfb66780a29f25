/*
 * This module keeps tracks that are not threads, such as a device's streams. Their events may be
 * reported late, by any thread, and in any order. One thread at a time may add to a track.
 */
#pragma once

#include "lib/record/span.h"

struct async_operation {
    struct envelope envelope;
    uint32_t correlation;
};

struct async_event {
    uint32_t function;
    struct origin origin; /* from which the work was issued; without one, the event is ignored */
    int64_t start_ticks;
    int64_t end_ticks;
    struct envelope envelope; /* of the kind 0 if there is no operation */
    uint32_t correlation;
    int64_t skipped; /* collectives before it on its communicator, which a pause left unrecorded */
    /* These follow the first operation, in an event that carries several. */
    const struct async_operation *further;
    size_t further_count;
};

/* Returns NULL if the process does not record. The track lasts until the process forks. */
struct track *async_track_open(const char *name);
void async_track_add(struct track *track, const struct async_event *event);
