/*
 * This module recognises the master of a task farm: the one rank that sends to all others and
 * hardly works.
 */
#pragma once

#include "analysis/findings/evidence.h"

struct master {
    int64_t rank;          /* -1 if there is none */
    int64_t tasks;         /* its messages, if it sends several to each worker; else 0 */
    bool workers_are_busy; /* each worker is, for most of the run */
    double workers_s;      /* the workers' work, added up */
};

/* A failure to read is left in the trace. */
struct master master_find(const struct evidence *evidence);

/* Returns whether the master keeps all its workers busy with one task after another. */
static inline bool master_is_saturated(const struct master *master)
{
    return master->rank >= 0 && master->tasks && master->workers_are_busy;
}
