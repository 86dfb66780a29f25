/*
 * This header defines a track, which is what one thread or stream records into. A track has one
 * writer, so nothing is locked.
 */
#pragma once

#include "common/array.h"
#include "common/map.h"
#include "lib/spool/spool.h"

struct open_region {
    uint32_t function;
    uint32_t calls_below; /* while the stack is rebuilt after a pause */
    uintptr_t block;      /* tells one `with` block from another; 0 if it was pushed */
    int64_t start_ticks;
    const void *stack; /* that opened it, once the thread has switched to another */
};

struct line_frame {
    const void *code;
    struct spool_lines *lines;
    struct spool_line *row; /* that is running, or NULL */
    int64_t start_ticks;
};

struct counted_call {
    uint64_t id;
    uint32_t node;
    uint32_t caller;          /* a part of the id of the frame that made it, or 0 */
    int64_t first_seen_ticks; /* by the sampler; 0 until it has seen the call */
    int64_t last_seen_ticks;
    /* The depths of the nearest calls below and above that are not recursive; set when needed. */
    uint32_t outer_depth;
    union {
        uint32_t inner_depth;
        uint32_t function; /* only on the way to counted_calls_continue */
    };
};

/* The innermost calls of a timed stack, as unseen_calls.h needs them. */
struct timed_calls {
    uint32_t count;
    struct timed_call {
        uint64_t key;
        uint32_t function; /* and the frame's flags */
    } calls[4];
};

struct long_call {
    uint32_t node; /* 0 if there is none */
    int64_t first_ticks;
    int64_t last_ticks;
};

enum { MOST_LONG_CALLS = 16 };

/* What the sampler hands to the track's thread, for the timeline. */
struct long_calls {
    atomic_bool is_locked;
    _Atomic uint32_t count;
    int64_t listed_ticks; /* where the latest one that was listed ends */
    struct long_call by_depth[MOST_LONG_CALLS];
};

struct track_window {
    uint32_t number;  /* of the latest window that the track has met */
    bool knows_calls; /* the stack of counted calls has been made right within that window */
    bool has_earlier_calls;
    int64_t entry_ticks; /* when the hook met the latest call */
    int64_t end_ticks;
    int64_t last_ticks;      /* the end is put off no further */
    int64_t plain_end_ticks; /* without what the watched calls have cost */
    double weight;
    int64_t unbooked_frames;  /* that have been read, and whose cost is yet to be noted */
    ARRAY(uint32_t) records;  /* offsets of spool_watched */
    struct map earlier_calls; /* by node */
};

struct track {
    struct spool_track *shared;
    int *errno_address; /* of its thread, which saves a call into libc */

    /* call_tree */
    struct spool_frame *top;
    struct spool_frame *last_frame;
    uint32_t *slots; /* node offsets, hashed by parent and function */
    uint32_t slot_shift;
    uint32_t *running;      /* by function: how many of its calls are on the stack */
    int64_t comm_end_ticks; /* when its latest communication call ended */
    int64_t min_ticks;
    int64_t slow_ticks;
    int64_t counters_due_ticks;

    /* counted_calls */
    struct counted_call *counted;
    uint32_t counted_depth;
    uint32_t counted_capacity;
    uint32_t counted_seen;   /* no deeper call has been seen by the sampler */
    uint32_t counted_parked; /* how many places of the array lie before `counted` */

    /* timeline: there is room for a record while the two differ */
    struct spool_record *cursor;
    struct spool_record *limit;
    uint32_t repeats;           /* for the record of the call under way */
    uint64_t recent_generation; /* changes when a slot of `recent` that is held does */

    struct repeated_call *repeated; /* repeated_calls: NULL until there is one */

    /* call_tree, off the hot path */
    struct spool_frame *frames;
    uint32_t running_count; /* `running` covers every function that has a node on this track */
    uint32_t node_count;
    struct spool_node *free_nodes;
    struct spool_node *free_nodes_end;

    /* path_budget */
    struct path_share *shares; /* by depth; NULL until room runs short */
    int64_t long_ticks;        /* a folded call that is shorter stays folded */
    int64_t period_ticks;

    struct map peers;       /* traffic: offsets of its rows */
    struct map file_uses;   /* offsets of its rows for files */
    struct track *next_row; /* async_tracks */

    /* counters */
    long long counter_values[SPOOL_MAX_COUNTERS];

    /* regions */
    ARRAY(struct open_region) regions;
    struct map region_numbers; /* by a hash of the name */

    /* line_times */
    ARRAY(struct line_frame) line_frames;
    struct map line_tables; /* offsets, by line_owner */

    /* tracks */
    uint32_t number;
    int32_t thread_id;
    struct track *_Atomic *current; /* its thread's recorder_current_track; NULL while it is free */
    struct track **holder;          /* the variable in which its thread keeps it, or NULL */
    struct track *next;
    struct track *next_free;

    struct track_window window;   /* windows */
    struct long_calls long_calls; /* long_calls */

    uint8_t counted_hints[UINT8_MAX + 1]; /* counted_calls: where an id last stood */
    struct spool_record recent[SPOOL_REPEAT_SLOTS];
    bool recent_is_held[SPOOL_REPEAT_SLOTS];
};

/*
 * Returns the innermost open region of `function`, or of any function if that is 0. It prefers the
 * region of `block`.
 */
ALWAYS_INLINE struct open_region *track_find_region(const struct track *track, uint32_t function,
                                                    uintptr_t block)
{
    struct open_region *latest = NULL;
    for (size_t i = track->regions.count; i-- > 0;) {
        struct open_region *region = &track->regions.items[i];
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): `items` is set if `count` is */
        if (function && region->function != function)
            continue;
        if (!block || region->block == block)
            return region;
        if (!latest)
            latest = region;
    }
    return latest;
}
