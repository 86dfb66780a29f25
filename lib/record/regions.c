#include "lib/record/regions.h"

#include "lib/process/guard.h"
#include "lib/record/names/functions.h"
#include "lib/record/recorder.h"
#include "lib/record/subscriptions.h"

enum { MOST_OPEN = 1 << 16, MOST_WARNINGS = 8 };

static uint32_t number_of(struct track *track, enum function_kind kind, const char *name)
{
    uint64_t key = hash_text(kind, name);
    uint32_t function = (uint32_t)map_get(&track->region_numbers, key);
    if (function)
        return function;
    GUARD_SCOPE();
    function = functions_intern(kind, name, "", 0, "");
    if (track->region_numbers.count < SPOOL_MAX_FUNCTIONS)
        map_put(&track->region_numbers, key, function);
    return function;
}

/* `current` is NULL during a pause, when regions open and close but are not timed. */
ALWAYS_INLINE struct track *tracks_for_regions(struct track **current)
{
    *current = recorder_track();
    if (LIKELY(*current))
        return *current;
    return recorder_own_track();
}

uint32_t regions_number(const char *name)
{
    struct track *track = recorder_own_track();
    if (track)
        return number_of(track, FUNCTION_REGION, name);
    if (!spool)
        return 0;
    return functions_intern(FUNCTION_REGION, name, "", 0, "");
}

static COLD bool make_room(struct track *track)
{
    GUARD_SCOPE();
    return track->regions.count < MOST_OPEN && ARRAY_RESERVE(track->regions, 1);
}

void regions_open(uint32_t function, uintptr_t block)
{
    struct track *current;
    struct track *track = tracks_for_regions(&current);
    if (!track)
        return;
    if (UNLIKELY(track->regions.count == track->regions.capacity) && !make_room(track)) {
        spool_note(SHORTFALL_CALLS_LOST);
        return;
    }
    struct open_region *region = &track->regions.items[track->regions.count++];
    *region = (struct open_region){
        .function = function, .calls_below = UINT32_MAX, .block = block, .start_ticks = 0};
    if (!current)
        return;
    bool again = call_tree_is_running(track, function);
    counters_read_next(track);
    if (!call_tree_enter(track, function, NULL))
        return;
    region->start_ticks = track->top->start_ticks;
    if (again)
        call_tree_pop(track, region->start_ticks);
    else
        track->top->function |= FRAME_OF_REGION;
    call_tree_return(track);
}

static void close_region(struct track *track, struct open_region *open, bool timed)
{
    struct open_region region = *open;
    size_t above = (size_t)(track->regions.items + --track->regions.count - open);
    if (UNLIKELY(above))
        memmove(open, open + 1, above * sizeof *open);
    if (!timed)
        return;
    struct spool_frame *frame = NULL;
    if (!track_find_region(track, region.function, 0))
        frame = call_tree_find(track, region.function);
    counters_read_next(track);
    if (LIKELY(frame && frame == track->top && !track->counted_seen)) {
        int64_t now_ticks = clock_ticks();
        call_tree_list(track, call_tree_pop(track, now_ticks), now_ticks);
        call_tree_return(track);
    } else if (frame) {
        call_tree_remove(track, frame);
    }
    if (UNLIKELY(subscriptions_want(TOPIC_RANGES)) && region.start_ticks)
        subscriptions_publish_range(track, TOPIC_RANGES, region.function, region.start_ticks,
                                    frame ? track->shared->last_ticks : clock_ticks());
}

/* This warns once for each place, since a mistake in a loop would otherwise flood the job's log. */
static COLD void warn(const struct region_caller *caller, uint32_t function, uint32_t left_open)
{
    static _Atomic uint64_t said[MOST_WARNINGS];
    spool_note(SHORTFALL_REGIONS_MISMATCHED);
    if (said[MOST_WARNINGS - 1])
        return;
    GUARD_SCOPE();
    char place[SPOOL_NAME_BYTES];
    char name[128];
    char inner[128];
    char rank[32] = "";
    caller->describe(caller, place, sizeof place);
    uint64_t key = hash_text(0, place) | 1;
    uint64_t found = 1;
    for (size_t i = 0; i < MOST_WARNINGS && found && found != key; i++) {
        found = 0;
        atomic_compare_exchange_strong(&said[i], &found, key);
    }
    if (spool->ranks > 1)
        TEXT_SET(rank, "rank %d: ", spool->rank);
    functions_copy_name(function, name, sizeof name);
    functions_copy_name(left_open, inner, sizeof inner);
    if (!found && left_open)
        text_say("%s%s: region '%s' ends while '%s' is open within it; both end here", rank, place,
                 name, inner);
    else if (!found && function)
        text_say("%s%s: pop of region '%s', which is not open on this thread; ignored", rank, place,
                 name);
    else if (!found)
        text_say("%s%s: pop with no region open on this thread; ignored", rank, place);
}

void regions_close(uint32_t function, uintptr_t block, const struct region_caller *caller)
{
    struct track *current;
    struct track *track = tracks_for_regions(&current);
    if (!track)
        return;
    struct open_region *region = track_find_region(track, function, block);
    if (UNLIKELY(!region)) {
        /* A block that ends in a forked child, or on another thread, began where it should. */
        if (!block)
            warn(caller, function, 0);
        return;
    }
    /* Blocks close themselves, and those of different coroutines do so in any order. */
    for (struct open_region *inner = track->regions.items + track->regions.count - 1;
         inner > region && !inner->block; inner--) {
        warn(caller, region->function, inner->function);
        close_region(track, inner, current);
    }
    close_region(track, region, current);
}

void regions_mark(const char *name)
{
    struct track *track = recorder_track();
    if (!track)
        return;
    uint32_t function = number_of(track, FUNCTION_MARK, name);
    if (!call_tree_enter(track, function, NULL))
        return;
    int64_t now_ticks = track->top->start_ticks;
    call_tree_list(track, call_tree_pop(track, now_ticks), now_ticks);
    call_tree_return(track);
    if (subscriptions_want(TOPIC_MARKS))
        subscriptions_publish_range(track, TOPIC_MARKS, function, now_ticks, now_ticks);
}
