/*
 * This header defines an arrival, which is a thread's state as it entered a call. It is all that
 * another thread which waits for this one needs to know.
 */
#pragma once

#include "analysis/replay/critical_path.h"
#include "analysis/replay/history.h"
#include "analysis/replay/scenario_clocks.h"

#include <stddef.h>
#include <string.h>

/* An arrival holds a reference to its history and to its critical path. */
struct arrival {
    struct history *history; /* NULL if the arrival has not happened, or was not recorded */
    struct critical_path critical_path;
    int32_t rank;
    int32_t thread;
    int64_t intervals; /* how many of the history's intervals came before it */
                       /* These three times mean what they do in the cursor. */
    int64_t ns;
    int64_t shift_ns;
    int64_t ideal_ns;
    int64_t synced_ns; /* when it last synchronised with the other side of this call */
    struct scenario_times changed;
};

/*
 * Makes an arrival that has not happened. Its scenarios' times are left unset, which is much
 * quicker.
 */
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
    if (!a->history)
        return false;
    if (!b->history)
        return true;
    if (a->ns != b->ns)
        return a->ns > b->ns;
    return a->rank > b->rank;
}

/* Takes over `candidate`, and releases whichever of the two is not kept. */
static inline void arrival_replace_if(bool replaces, struct arrival *kept,
                                      const struct arrival *candidate)
{
    if (replaces) {
        arrival_release(kept);
        *kept = *candidate;
    } else {
        arrival_release(candidate);
    }
}
