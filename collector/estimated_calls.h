/*
 * This module estimates the counts of Python calls that were switched off, from the windows that
 * watched them.
 */
#pragma once

#include "collector/process.h"

/*
 * Puts the estimates into the nodes, and flags every node that may lack calls. The `weight` of a
 * counted node's record becomes the part of the node's count that its windows stand for. Returns
 * false when out of memory.
 */
bool estimated_calls_add(struct process *process);

/* A walk goes through the spool's records of watched calls. Zero-initialise it. */
struct watched_walk {
    struct spool_watched *record;
    int32_t node;
    size_t steps;
};

/* Goes to the next sound record, if there is one. */
bool estimated_calls_next(const struct process *process, struct watched_walk *walk);
