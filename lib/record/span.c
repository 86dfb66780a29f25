#include "lib/record/span.h"

uint32_t (*span_native_site)(uint32_t python_site, uintptr_t return_address);

bool span_check_guard(uintptr_t frame, enum time_class time_class)
{
    uintptr_t under_way = guard.frames[time_class];
    if (guard.in_recorder || frame < under_way)
        return false;
    /* The other span cannot still be running, since it lies no further out on the stack. */
    struct track *track = tracks_own_track;
    if (track && track->top->key == under_way) {
        call_tree_pop(track, track->shared->last_ticks);
        call_tree_return(track);
    }
    guard.frames[time_class] = 0;
    return true;
}

struct track *span_find_track(enum time_class time_class)
{
    struct track *track = recorder_track();
    if (!track && time_class == CLASS_COMMUNICATION && recorder_start())
        return tracks_scratch();
    return track;
}

struct origin origin_here(void)
{
    struct track *track = recorder_track();
    if (!track)
        return (struct origin){0};
    uint32_t node = 0;
    if (interpreter.caller_node)
        node = interpreter.caller_node(track);
    if (!node)
        node = call_tree_innermost(track);
    return (struct origin){.node = node, .site = span_site()};
}
