/*
 * This module records the time for which threads wait for the GIL. Each wait is added to a node of
 * its own beneath the thread's innermost timed call, so it is no part of that call's own time. It
 * stays off the timeline. Nothing here reads a thread's Python frames, since an interpreter that is
 * ending frees those of a thread that waits.
 */
#pragma once

#include "lib/record/tracks/track.h"

struct gil_wait {
    struct track *track; /* NULL if the wait is not recorded */
    uint32_t node;
    int64_t start_ticks;
};

/* Call this once, before the first wait. */
void gil_waits_start(void);
/* This is called in the child of a fork, where the parent's other threads no longer wait. */
void gil_waits_leave_parent(void);

/* The waiting thread calls these two. They keep errno. No time after `latest_ticks` counts. */
struct gil_wait gil_waits_begin(void);
void gil_waits_end(const struct gil_wait *wait, int64_t latest_ticks);

/* Any thread may ask these two, in a signal handler too. The track may be NULL. */
bool gil_waits_include(const struct track *track);
/* Whether the thread with this Python state has the GIL while another thread waits for it. */
bool gil_waits_are_for(uintptr_t python_state);
