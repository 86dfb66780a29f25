/*
 * This module writes a rank's call paths, and brings its sums by function, line and peer into step
 * with them.
 */
#pragma once

#include "analysis/devices/derived_file.h"
#include "analysis/devices/derived_rank.h"

/* Adds the rank's rows of `nodes`, `totals`, `lines` and `messages`. On failure the trace says why.
 */
bool derived_sums_write(const struct derived_rank *rank, struct derived_file *file);
