/*
 * This module keeps in a fold how its children ended. Children that ended alike share one record.
 */
#pragma once

#include "collector/fold_totals.h"

/* Call this for a child whose totals have just been added. */
void fold_endings_add(struct fold *fold, const struct process *child,
                      const struct fold_places *places);
