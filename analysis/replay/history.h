/* What a thread has lately spent its time on, from which the cause of another's wait is found. */
#ifndef MPYPROF_HISTORY_H
#define MPYPROF_HISTORY_H

#include "analysis/replay/paths.h"

enum { HISTORY_ENTRIES = 128, CAUSES_PASSED_ON = 3 };

/* `ns` of an activity, somewhere between two times. Older entries are merged by activity. */
struct spell {
    int64_t start_ns, end_ns, ns;
    int64_t activity;
    bool waiting; /* and the activity is the cause of that, on whatever rank */
};

struct history {
    int count;
    struct spell spells[HISTORY_ENTRIES];
};

void history_merge_old(struct history *history);

static inline void history_add(struct history *history, struct spell spell)
{
    if (history->count == HISTORY_ENTRIES)
        history_merge_old(history);
    if (history->count && spell.end_ns < history->spells[history->count - 1].end_ns)
        spell.end_ns = history->spells[history->count - 1].end_ns;
    history->spells[history->count++] = spell;
}

/* A thread since it was last in step with another. */
struct stretch_of {
    const struct history *history;
    int64_t from_ns, to_ns;
};

/*
 * Shares a wait among what the latecomer did more of than the waiter. Where that was itself
 * waiting, the share goes to that wait's causes. Returns how many of the largest shares are put in
 * `causes`, scaled to add up to the wait; all of them go to the activities' `blame_ns` if it
 * `counts`.
 */
int history_blame(struct paths *paths, struct stretch_of late, struct stretch_of waiter,
                  int64_t wait_ns, bool counts, struct spell causes[CAUSES_PASSED_ON]);

#endif
