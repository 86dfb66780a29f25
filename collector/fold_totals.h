/*
 * This module adds the totals of a child that has ended to a fold: its calls, lines, samples, files
 * and memory.
 */
#pragma once

#include "collector/fold.h"

/*
 * Where a child's records have gone in the fold. Each array is in the order of the child's records.
 */
struct fold_places {
    uint32_t *tracks;    /* numbers */
    uint32_t *functions; /* numbers */
    uint32_t *nodes;     /* offsets */
    uint32_t *samples;   /* offsets */
};

/* Whether the fold's limits leave room for the child. If so, that room is reserved. */
bool fold_totals_make_room(struct fold *fold, const struct process *child);
/* The child's counted calls must have been given their times. Returns false when out of memory. */
bool fold_totals_add(struct fold *fold, const struct process *child, struct fold_places *places);
void fold_places_free(struct fold_places *places);

/* Returns the fold's offset for the child's node or root at `offset`, or 0. */
uint32_t fold_places_node(const struct fold_places *places, const struct fold *fold,
                          const struct process *child, uint32_t offset);
/* Returns the fold's offset for the child's sampled path at `offset`, or 0. */
uint32_t fold_places_sample(const struct fold_places *places, const struct process *child,
                            uint32_t offset);
