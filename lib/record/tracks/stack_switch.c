#include "lib/record/tracks/stack_switch.h"

#include "lib/record/pause.h"
#include "lib/record/tracks/call_tree.h"
#include "lib/record/tracks/line_times.h"

void stack_switch_leave(struct track *track, const void *stack)
{
    FOR_EACH (region, track->regions)
        if (!region->stack)
            region->stack = stack;
    pause_note_region_depths(track, stack);
    int64_t now_ticks = clock_ticks();
    line_times_clear(track, now_ticks);
    call_tree_clear(track, now_ticks);
    call_tree_charge(track, spool_at(track->top->node), now_ticks);
}

void stack_switch_enter(struct track *track, const void *stack)
{
    int64_t since_ticks = track->shared->last_ticks;
    FOR_EACH (region, track->regions)
        if (region->stack != stack && !track->running[region->function])
            call_tree_continue(track, region->function, NULL, FRAME_OF_REGION, since_ticks);
    interpreter.continue_calls(track, RESUMING_WITH_GIL, since_ticks);
    pause_continue_regions(track, UINT32_MAX, since_ticks);
}
