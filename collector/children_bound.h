/*
 * This module keeps the timelines of a rank's children within the room that the rank's own timeline
 * leaves of its bound. Children exchange no messages that a replay would have to match, so they
 * need no stretches. Their shortest calls are left out instead, alike over the whole run, and the
 * time of those calls goes to the callers.
 */
#pragma once

#include "collector/process.h"

/*
 * Sets each child's `shortest_listed_ticks`. The rank's own process must come first. Returns false
 * when out of memory.
 */
bool children_bound_apply(struct process *processes, size_t count);
