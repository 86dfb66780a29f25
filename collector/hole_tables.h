/*
 * This module follows one track's records, and adds the rows that tell what a thinned timeline
 * lacks: its holes, and the stalls whose ends all ranks have kept.
 */
#pragma once

#include "collector/rank.h"
#include "collector/table.h"
#include "common/process_group.h"

/* Set the first four fields for each track, and zero the rest. */
struct hole_rows {
    const struct rank *rank;
    const struct process *process;
    struct table *tables;
    int64_t thread;

    int64_t last_end_ticks; /* of any call, kept or dropped */
    int64_t start_ticks;    /* of the open hole */
    int64_t end_ticks;      /* of the open hole */
    int64_t events;         /* that the open hole has dropped; 0 if none is open */
    int64_t all_events;     /* in the holes that have ended */
};

/* Sets each rank's `shortest_stall_ns`. This is collective. */
void hole_rows_agree(struct rank *ranks, size_t count, const struct process_group *group);

void hole_rows_add(struct hole_rows *rows, const struct spool_record *records, size_t count);
/* Ends the open hole, if there is one. */
void hole_rows_finish(struct hole_rows *rows);
