/*
 * Keeps the timelines of a rank's children within what the rank's own leaves of its bound. Children
 * exchange no messages that a replay would have to match, so they need no stretches. Their shortest
 * calls are left out instead, alike over the whole run, and the time goes to the callers.
 */
#pragma once

#include "collector/process.h"

/* The rank's own process comes first. Sets each child's `shortest_listed_ticks`. False when out of
 * memory. */
bool children_bound_apply(struct process *processes, size_t count);
