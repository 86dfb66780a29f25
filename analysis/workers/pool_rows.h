/* This module reads the trace's tables of pools, and joins each task with its submission. */
#pragma once

#include "analysis/workers/tasks.h"

/* Fills the list with the pools that ran tasks. On failure the trace says why. */
bool pool_rows_read(struct pools *pools, const struct profile *profile);
void pool_rows_free(struct pool *pool);
