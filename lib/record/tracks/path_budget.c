#include "lib/record/tracks/path_budget.h"

#include "lib/process/clock.h"
#include "lib/process/guard.h"
#include "lib/record/names/functions.h"

#include <stdlib.h>

enum {
    FIRST_PATHS = 24000,
    NEW_PATHS = 20000,
    PATHS_THAT_MATTER = 21000,
    KEPT_FROM_LIBRARIES = 3000, /* of the new paths */
    LIBRARY_SHARE = 16,         /* a call into a library may use one part in so many */
    /* Each time that so many paths have mattered, the next must do twice as much. */
    PATHS_PER_DOUBLING = 3000,
    DOUBLINGS_WITH_ALL_EVENTS = 5,
    /* A path recurs if it runs in several periods. Many calls in one burst prove nothing. */
    PERIOD_NS = 4000000,
    OWN_PERIODS = 2,
    LIBRARY_PERIODS = 8,
    OWN_LONG_NS = 1000000,
    LIBRARY_LONG_NS = 8000000,
    SIGHTING_BITS = 16,
};

struct sighting {
    uint32_t tag : 12;
    uint32_t period : 10;
    uint32_t periods : 10;
};

static _Atomic int32_t first_left;
static _Atomic int32_t new_left;
static _Atomic int32_t mattering_left;
/* A hash of the path picks its slot. Threads that overwrite each other only delay a node. */
static _Atomic struct sighting sightings[1 << SIGHTING_BITS];

void path_budget_start(void)
{
    first_left = FIRST_PATHS;
    new_left = NEW_PATHS;
    mattering_left = PATHS_THAT_MATTER;
}

static bool take_from(_Atomic int32_t *left)
{
    return *left > 0 && (*left)-- > 0;
}

bool path_budget_take(enum path_room room)
{
    return take_from(&first_left) || (room == PATH_IS_NEW && take_from(&new_left)) ||
           take_from(&mattering_left);
}

static int doublings(void)
{
    return (PATHS_THAT_MATTER - mattering_left) / PATHS_PER_DOUBLING;
}

/* No call may use all that its caller has left, so there is room for those that follow it. */
static void share_out(struct path_share *share, uint32_t function, int64_t start_ticks)
{
    const struct path_share *caller = share - 1;
    int32_t left = new_left;
    share->start_ticks = start_ticks;
    share->function = function;
    share->path = hash_add(caller->path, function);
    share->is_own = functions_owner(function) == OWNER_PROGRAM;
    share->within_library = caller->within_library || !share->is_own;
    if (share->is_own)
        share->floor = caller->own_floor + (left - caller->own_floor) / 4;
    else if (caller->is_own)
        share->floor = left - (left - caller->floor) / LIBRARY_SHARE;
    else
        share->floor = caller->floor;
    if (share->within_library && share->floor < KEPT_FROM_LIBRARIES)
        share->floor = KEPT_FROM_LIBRARIES;
    share->own_floor = share->is_own ? share->floor : caller->own_floor;
}

/* Calls on known paths come and go unseen, but they use no room, so their shares can wait. */
static struct path_share *share_of_callee(struct track *track, uint32_t function)
{
    struct path_share *shares = track->shares;
    const struct spool_frame *frames = track->frames;
    ptrdiff_t depth = track->top - frames;
    ptrdiff_t known = depth;
    while (known && (shares[known].start_ticks != frames[known].start_ticks ||
                     shares[known].function != (frames[known].function & SPOOL_FUNCTION_MASK)))
        known--;
    while (++known <= depth)
        share_out(&shares[known], frames[known].function & SPOOL_FUNCTION_MASK,
                  frames[known].start_ticks);
    share_out(&shares[depth + 1], function, 0);
    return &shares[depth + 1];
}

static bool recurs(const struct track *track, const struct path_share *share)
{
    _Atomic struct sighting *slot = &sightings[share->path >> (64 - SIGHTING_BITS)];
    int64_t now_ticks = track->shared->last_ticks;
    struct sighting seen = atomic_load_explicit(slot, memory_order_relaxed);
    struct sighting next = {share->path >> 32 & 0xfff, now_ticks / track->period_ticks & 0x3ff, 1};
    if (seen.tag == next.tag)
        next.periods = seen.periods + (seen.period != next.period);
    /*
     * A path takes a slot over only by chance, or two paths that share a slot would put each other
     * out for ever.
     */
    else if ((hash_add(share->path, (uint64_t)now_ticks) >> 32) % (seen.periods + 1U))
        return false;
    int periods = share->is_own ? OWN_PERIODS : LIBRARY_PERIODS;
    bool enough = next.periods >= periods << doublings();
    if (enough)
        next = (struct sighting){0};
    atomic_store_explicit(slot, next, memory_order_relaxed);
    return enough;
}

static bool open_shares(struct track *track)
{
    GUARD_SCOPE();
    track->shares = calloc(PATH_BUDGET_DEPTH + 1, sizeof *track->shares);
    if (!track->shares)
        return false;
    track->shares[0].is_own = true;
    track->shares[0].path = track->number;
    track->period_ticks = clock_ticks_in(PERIOD_NS) + 1;
    track->long_ticks = clock_ticks_in(OWN_LONG_NS);
    return true;
}

/* The user is told only of folding that hides something: a library's passing calls do not. */
static enum path_room fold(bool matters)
{
    if (matters && !(spool->shortfalls & SHORTFALL_PATHS_FOLDED))
        spool_note(SHORTFALL_PATHS_FOLDED);
    return PATH_FOLDS;
}

enum path_room path_budget_judge(struct track *track, uint32_t function)
{
    if (track->top - track->frames + track->counted_depth >= PATH_BUDGET_DEPTH)
        return fold(true);
    if (first_left > 0)
        return PATH_IS_NEW;
    if ((new_left <= 0 && mattering_left <= 0) || (!track->shares && !open_shares(track)))
        return fold(true);
    function &= SPOOL_FUNCTION_MASK;
    const struct path_share *share = share_of_callee(track, function);
    if (new_left > share->floor && new_left > 0)
        return PATH_IS_NEW;
    if (mattering_left <= 0)
        return fold(true);
    enum function_owner owner = functions_owner(function);
    if ((owner == OWNER_EVENT && doublings() < DOUBLINGS_WITH_ALL_EVENTS) || recurs(track, share))
        return PATH_MATTERS;
    return fold(owner != OWNER_LIBRARY || track->regions.count);
}

enum path_room path_budget_judge_ended(const struct track *track, const struct spool_frame *frame,
                                       int64_t ticks)
{
    bool is_own = functions_owner(frame->function & SPOOL_FUNCTION_MASK) == OWNER_PROGRAM;
    int64_t long_ticks = track->long_ticks;
    if (!is_own)
        long_ticks *= LIBRARY_LONG_NS / OWN_LONG_NS;
    if (frame - track->frames > PATH_BUDGET_DEPTH || mattering_left <= 0)
        return PATH_FOLDS;
    if (ticks < long_ticks << doublings())
        return PATH_FOLDS;
    return PATH_MATTERS;
}
