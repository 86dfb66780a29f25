/*
 * This module follows a run of polls that find nothing. The sleep between them is held back from
 * the thread's activities until the run ends, since only its end shows whether the thread was
 * waiting.
 */
#pragma once

#include "analysis/replay/paths.h"

enum { POLL_LOOP_SLEEPERS = 16 };

struct poll_loop {
    int64_t start_ns;
    int64_t end_ns; /* of the latest poll; 0 if there is no such run */
    int32_t path;   /* of the first poll */
    int64_t in_calls_ns;
    int64_t asleep_ns;
    int64_t discounted_ns; /* the part of `asleep_ns` that the ideal clock already leaves out */
    struct sleeper {
        int32_t path;
        int64_t ns; /* 0 if the place is free */
    } sleepers[POLL_LOOP_SLEEPERS];
};

/* Takes the sleep out of some time that a path has spent, and returns the length of that sleep. */
static inline int64_t poll_loop_hold(struct poll_loop *loop, const struct path *all, int32_t path,
                                     int64_t ns)
{
    int64_t asleep_ns = (int64_t)((double)ns * all[path].idle_share);
    for (int i = 0; i < POLL_LOOP_SLEEPERS && asleep_ns > 0; i++) {
        struct sleeper *sleeper = &loop->sleepers[i];
        if (sleeper->ns && sleeper->path != path)
            continue;
        sleeper->path = path;
        sleeper->ns += asleep_ns;
        loop->asleep_ns += asleep_ns;
        return asleep_ns;
    }
    return 0;
}
