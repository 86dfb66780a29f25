/* A lane is what one thread records into. Only that thread touches it, so nothing is locked. */
#ifndef MPYPROF_LANE_H
#define MPYPROF_LANE_H

#include "common/map.h"
#include "lib/spool.h"

struct lane {
    struct spool_lane *shared;
    int *errno_address; /* of its thread, which saves a call into libc */

    /* call_tree */
    struct spool_frame *top, *last_frame;
    uint32_t *slots; /* node offsets, hashed by parent and function */
    uint32_t slot_shift;
    uint32_t *running; /* by function: how many of its calls are on the stack */
    int64_t min_ticks;
    int64_t counters_due_ticks;

    /* timeline: there is room for a record while the two differ */
    struct spool_record *cursor, *limit;
    uint32_t repeats; /* for the record of the call under way */

    /* call_tree, off the hot path */
    struct spool_frame *frames;
    uint32_t node_count;
    struct spool_node *spare_nodes, *spare_nodes_end;

    /* traffic */
    struct map peers;
    struct spool_traffic *spare_traffic, *spare_traffic_end;

    /* counters */
    int event_set;
    long long counter_values[SPOOL_MAX_COUNTERS];

    uint32_t number;
    struct lane *next_free;

    struct spool_record recent[SPOOL_REPEAT_SLOTS];
};

#endif
