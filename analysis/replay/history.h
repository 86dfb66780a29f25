/*
 * This module keeps a thread's recent activities, from which the cause of another thread's wait is
 * found.
 */
#pragma once

#include "analysis/replay/paths.h"

#include <stdlib.h>

enum { HISTORY_ENTRIES = 128, CAUSES_PASSED_ON = 3 };

/* An interval is `ns` of an activity, spent somewhere between two times. */
struct history_interval {
    int64_t start_ns;
    int64_t end_ns;
    int64_t ns;
    int64_t activity; /* numbered among all ranks'; for a wait, its cause */
    uint64_t key;     /* equal for the same call path on any thread */
    int64_t function; /* the activity's, or -1 for the code before a call */
};

/* While a history is shared, intervals are only appended, so a count of them is a snapshot. */
struct history {
    int references;
    int count;
    int64_t synced_ns; /* no window begins before this */
    struct history_interval intervals[];
};

/* Returns NULL when out of memory. A thread's own history has room for HISTORY_ENTRIES. */
struct history *history_make(int room);
/* Makes room by merging older intervals of the same activity. Returns false when out of memory. */
bool history_merge_old(struct history **history);

static inline void history_release(struct history *history)
{
    if (!history)
        return;
    history->references--;
    if (!history->references)
        free(history);
}

static inline bool history_add(struct history **own, struct history_interval interval)
{
    if ((*own)->count == HISTORY_ENTRIES && !history_merge_old(own))
        return false;
    struct history *history = *own;
    if (history->count && interval.end_ns < history->intervals[history->count - 1].end_ns)
        interval.end_ns = history->intervals[history->count - 1].end_ns;
    history->intervals[history->count++] = interval;
    return true;
}

/* A window holds a thread's intervals since it last synchronised with another thread. */
struct history_window {
    const struct history_interval *intervals;
    int count;
    int64_t from_ns;
    int64_t to_ns;
};

/*
 * Shares a wait among the activities on which the latecomer spent more time than the waiter, and
 * adds the shares, times `scale`, to their blame. Where the latecomer was itself waiting, the
 * share goes to that wait's causes. Puts the largest shares in `causes`, scaled to add up to the
 * wait, and returns how many.
 */
int history_blame(struct paths *paths, struct history_window late, struct history_window waiter,
                  int64_t wait_ns, double scale, struct history_interval causes[CAUSES_PASSED_ON]);
