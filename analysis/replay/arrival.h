/* A thread's state as it entered a call: all that a thread which waits for it needs to know. */
#pragma once

#include "analysis/replay/critical_path.h"
#include "analysis/replay/history.h"
#include "analysis/replay/scenario_clocks.h"

#include <stddef.h>
#include <string.h>

/* Holds a reference to its history and to its critical path. */
struct arrival {
    struct history *history; /* NULL if the arrival has not happened, or was not recorded */
    struct critical_path critical_path;
    int32_t rank, thread;
    int64_t intervals;              /* how many of the history's came before it */
    int64_t ns, shift_ns, ideal_ns; /* as in the cursor */
    int64_t synced_ns;              /* when it last synchronised with the other side of this call */
    struct scenario_times changed;
};

/* An arrival that has not happened. Its scenarios' times are left unset, which is much quicker. */
static inline void arrival_clear(struct arrival *arrival)
{
    memset(arrival, 0, offsetof(struct arrival, changed));
}

/* Takes the references for one more copy. */
static inline void arrival_keep(const struct arrival *arrival)
{
    arrival->history->references++;
    critical_path_keep(arrival->critical_path);
}

static inline void arrival_release(const struct arrival *arrival)
{
    history_release(arrival->history);
    critical_path_release(arrival->critical_path);
}

/* Any arrival is later than none. A tie goes by rank, so that all processes agree. */
static inline bool arrival_is_later(const struct arrival *a, const struct arrival *b)
{
    return a->history && (!b->history || (a->ns != b->ns ? a->ns > b->ns : a->rank > b->rank));
}

/* Takes over `candidate`, and releases whichever of the two is not kept. */
static inline void arrival_replace_if(bool replaces, struct arrival *kept,
                                      const struct arrival *candidate)
{
    arrival_release(replaces ? kept : candidate);
    if (replaces)
        *kept = *candidate;
}
