#include "lib/record/pause.h"

#include "lib/record/call_tree.h"
#include "lib/record/line_times.h"
#include "lib/record/tracks.h"

atomic_bool pause_is_on;

/* Under the lanes' lock. */
static int64_t resumed_ticks;
static bool span_has_ended;

static void count_pause(bool on, int64_t now_ticks)
{
    if (!spool || span_has_ended)
        return;
    int64_t since_ticks = spool->paused_since_ticks;
    spool->paused_since_ticks = on ? now_ticks : 0;
    spool->paused_ticks += since_ticks ? now_ticks - since_ticks : 0;
}

static void take_lanes_away(int64_t now_ticks)
{
    for (struct lane *lane = lanes_first(); lane; lane = lane->next) {
        if (!lane->current)
            continue;
        *lane->current = NULL;
        if (!lane->shared->paused_ticks)
            lane->shared->paused_ticks = now_ticks;
    }
}

void pause_set(bool on, struct lane *own)
{
    if (own) {
        counters_read_next(own);
        call_tree_charge(own, spool_at(own->top->node), clock_ticks());
    }
    lanes_lock();
    bool changes = on != pause_is_on;
    if (changes) {
        int64_t now_ticks = clock_ticks();
        pause_is_on = on;
        count_pause(on, now_ticks);
        if (on)
            take_lanes_away(now_ticks);
        else
            resumed_ticks = now_ticks;
    }
    lanes_unlock();
    if (changes && own)
        pause_settle(own);
    else if (changes && lanes_own_lane)
        counters_skip(lanes_own_lane);
    if (changes && interpreter.follow_pause)
        interpreter.follow_pause();
}

/* Notes how many calls lie below each region, so that it can be put back between the same two. */
static void note_region_depths(struct lane *lane)
{
    uint32_t calls = 0;
    for (const struct spool_frame *frame = lane->frames + 1; frame <= lane->top; frame++) {
        calls += !(frame->function & FRAME_FLOATING);
        struct open_region *region =
            frame->function & FRAME_FLOATING
                ? lane_find_region(lane, frame->function & SPOOL_FUNCTION_MASK, 0)
                : NULL;
        if (region)
            region->calls_below = calls;
    }
}

void pause_continue_regions(struct lane *lane, uint32_t calls_below, int64_t since_ticks)
{
    for (size_t i = 0; i < lane->regions.count; i++) {
        struct open_region *region = &lane->regions.items[i];
        if (region->calls_below > calls_below)
            continue;
        if (!lane->running[region->function])
            call_tree_continue(lane, region->function, NULL, FRAME_OF_REGION, since_ticks);
        if (!region->start_ticks)
            region->start_ticks = since_ticks;
    }
}

static void end_calls(struct lane *lane, int64_t paused_ticks)
{
    if (!paused_ticks)
        return;
    counters_skip(lane);
    note_region_depths(lane);
    line_times_clear(lane, paused_ticks);
    call_tree_clear(lane, paused_ticks);
}

void pause_settle(struct lane *lane)
{
    lanes_lock();
    int64_t paused_ticks = lane->shared->paused_ticks;
    lanes_unlock();
    end_calls(lane, paused_ticks);
}

bool pause_wake(struct lane *lane, enum waking waking)
{
    lanes_lock();
    bool wakes = !pause_is_on;
    int64_t paused_ticks = lane->shared->paused_ticks, since_ticks = resumed_ticks;
    if (wakes) {
        lane->shared->paused_ticks = 0;
        recorder_current_lane = lane;
    }
    lanes_unlock();
    if (!wakes || !since_ticks || (!paused_ticks && call_tree_depth(lane)))
        return wakes;
    if (call_tree_depth(lane))
        end_calls(lane, paused_ticks);
    /* Nothing has begun or ended on this thread since then, or it would have woken earlier. */
    if (since_ticks < lane->shared->last_ticks)
        since_ticks = lane->shared->last_ticks;
    lane->shared->last_ticks = since_ticks;
    if (interpreter.continue_calls)
        interpreter.continue_calls(lane, waking, since_ticks);
    pause_continue_regions(lane, UINT32_MAX, since_ticks);
    return true;
}

void pause_begin_span(int64_t now_ticks)
{
    span_has_ended = false;
    spool->paused_ticks = 0;
    spool->paused_since_ticks = pause_is_on ? now_ticks : 0;
}

void pause_end_span(int64_t now_ticks)
{
    lanes_lock();
    count_pause(false, now_ticks);
    span_has_ended = true;
    lanes_unlock();
}
