/* What a thread has lately spent its time on, from which the cause of another's wait is found. */
#ifndef MPYPROF_HISTORY_H
#define MPYPROF_HISTORY_H

#include "analysis/replay/paths.h"

#include <stdlib.h>

enum { HISTORY_ENTRIES = 128, CAUSES_PASSED_ON = 3 };

/* `ns` of an activity, somewhere between two times. Older entries are merged by activity. */
struct spell {
    int64_t start_ns, end_ns, ns;
    int64_t activity; /* among all ranks'; of a wait, its cause */
    uint64_t key;     /* equal where two threads did the same */
};

/* Spells are only ever added to one that is shared, so a count of them is a snapshot. */
struct history {
    int references, count;
    struct spell spells[];
};

/* NULL when out of memory. A thread's own has room for HISTORY_ENTRIES. */
struct history *history_make(int room);
/* False when out of memory. */
bool history_merge_old(struct history **history);

static inline void history_release(struct history *history)
{
    if (history && !--history->references)
        free(history);
}

static inline bool history_add(struct history **own, struct spell spell)
{
    if ((*own)->count == HISTORY_ENTRIES && !history_merge_old(own))
        return false;
    struct history *history = *own;
    if (history->count && spell.end_ns < history->spells[history->count - 1].end_ns)
        spell.end_ns = history->spells[history->count - 1].end_ns;
    history->spells[history->count++] = spell;
    return true;
}

/* A thread since it was last in step with another. */
struct stretch_of {
    const struct spell *spells;
    int count;
    int64_t from_ns, to_ns;
};

/*
 * Shares a wait among what the latecomer did more of than the waiter. Where that was itself
 * waiting, the share goes to that wait's causes. Returns how many of the largest shares are put in
 * `causes`, scaled to add up to the wait; all of them are blamed if it `counts`.
 */
int history_blame(struct paths *paths, struct stretch_of late, struct stretch_of waiter,
                  int64_t wait_ns, bool counts, struct spell causes[CAUSES_PASSED_ON]);

#endif
