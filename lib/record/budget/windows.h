/*
 * This module schedules the windows in which Python calls that are switched off are watched. The
 * wall clock is cut into slots, and a hash of a slot picks the window's place in it, so ranks agree
 * with no message. A watched call stands for as many calls as its slot is longer than its window,
 * and the collector makes the estimates from those weights (collector/estimated_calls.c).
 *
 * The sampler's thread asks for each window. The hook opens it, and the first call that comes after
 * its end closes it. Nothing here takes a lock.
 */
#pragma once

#include "lib/record/tracks/call_tree.h"

enum { WINDOWS_FACTOR_ONE = 256 };

struct windows {
    _Atomic uint32_t open_number; /* from 1; 0 between windows */
    _Atomic uint32_t heard_count; /* of the windows in which a call was heard */
    /*
     * Since this moment any call would have been heard or will be. It is 0 if there is no such
     * moment.
     */
    _Atomic int64_t listening_since_ticks;
    /* A watched call costs this many 256ths of the time that it is seen to take in the hook. */
    int64_t cost_factor;
    int64_t usual_own_ticks; /* a call that takes longer in the hook has left the usual path */
    int64_t call_cost_ticks; /* of a watched call, as calibrated */
};

extern HIDDEN struct windows windows;

/* This is called as recording starts, and so also in the child of a fork. */
void windows_start(void);
/* Asks for windows from now on. Returns whether they have begun, so that calls may go unheard. */
bool windows_demand(void);

/* Returns when the sampler is to call windows_ask, by CLOCK_MONOTONIC, or INT64_MAX for never. */
int64_t windows_due_ns(void);
void windows_ask(void);

/*
 * The hook asks whether the window that was asked for has time left. If not, the window is dropped.
 */
bool windows_is_in_time(void);
/*
 * The hook hears all calls again. Unless it is 0, `since_ticks` is when the program stopped for the
 * opening.
 */
void windows_open(int64_t since_ticks);
/*
 * Finds what a watched call costs. `run` makes `calls` such calls, which take `plain_ticks` without
 * the hook.
 */
void windows_calibrate(void (*run)(void *), void *argument, int calls, int64_t plain_ticks);

/* The slow part of windows_is_watching. */
bool windows_follow(struct track *track);

/* The track's thread asks this for a call that begins now. */
ALWAYS_INLINE bool windows_is_watching(struct track *track)
{
    uint32_t number = atomic_load_explicit(&windows.open_number, memory_order_relaxed);
    if (!number)
        return false;
    track->window.entry_ticks = clock_ticks();
    if (LIKELY(number == track->window.number &&
               track->window.entry_ticks < track->window.end_ticks))
        return true;
    return windows_follow(track);
}

/* A node's flags hold, above these bits, one more than its place in `window.records`. */
enum { WINDOWS_PLACE_SHIFT = 16 };

/* Finds or makes the node's record. A node of counted calls is an estimate once it has one. */
struct spool_watched *windows_record_of(struct track *track, struct spool_node *node);
/* The slow part of windows_count. */
void windows_count_first(struct track *track, struct spool_node *node);

/* Counts a call that has just been entered on this node, while the track is being watched. */
ALWAYS_INLINE void windows_count(struct track *track, uint32_t offset)
{
    struct spool_node *node = spool_at(offset);
    struct track_window *window = &track->window;
    uint32_t place = node->flags >> WINDOWS_PLACE_SHIFT;
    struct spool_watched *record = place ? spool_at(window->records.items[place - 1]) : NULL;
    if (UNLIKELY(!record || record->latest_window != window->number)) {
        windows_count_first(track, node);
        return;
    }
    record->calls++;
    record->weight += window->weight;
}

/* Prolongs the window by a cost that each window has once, however long it is. */
void windows_spend_on_opening(struct track *track, int64_t cost_ns);
/* The slow part of windows_prolong. */
void windows_prolong_slowly(struct track *track, int64_t own_ticks);

/*
 * This is called after a watched call has been entered. A window holds a fixed amount of the
 * program's own work, so the call's cost prolongs it. That cost is scaled from the hook's own time,
 * which follows the speed of the core and the state of its caches.
 */
ALWAYS_INLINE void windows_prolong(struct track *track)
{
    struct track_window *window = &track->window;
    int64_t own_ticks = clock_ticks() - window->entry_ticks;
    if (UNLIKELY(own_ticks > windows.usual_own_ticks || window->end_ticks > window->last_ticks)) {
        windows_prolong_slowly(track, own_ticks);
        return;
    }
    window->end_ticks += own_ticks * windows.cost_factor / WINDOWS_FACTOR_ONE;
}

/*
 * Notes the counts that the track's timed calls have. It is called before the track's first call
 * that may go unheard.
 */
void windows_note_earlier_calls(struct track *track);
