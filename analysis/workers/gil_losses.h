/*
 * This module estimates how much sooner a process would end if each of its threads had a GIL of its
 * own. The waiting of a thread that does little is no loss, since nothing waits for that thread in
 * turn.
 */
#pragma once

#include "analysis/workers/gil_groups.h"

struct gil_loss {
    int64_t rank;
    int64_t pid;
    bool delays_main; /* other threads hold the main thread up; otherwise workers take turns */
    bool lacks_core;  /* the saving is then that of removing the other threads' work */
    int64_t threads;  /* how many threads wait */
    double cores;     /* how many cores the process may use */
    double waiting_s; /* a mean over those threads */
    double saving_s;  /* an estimate */
};

/* The caller sets the loss's `rank`. */
struct gil_loss gil_loss_of(const struct gil_group *group, double cores);
