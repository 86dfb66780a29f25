/*
 * This module estimates from the samples how much of each call path's time between polls is sleep.
 */
#pragma once

#include "analysis/replay/paths.h"

/* Sets each path's `idle_share`. On failure the trace says why. */
bool idle_shares_find(struct paths *paths, const struct profile *profile);
