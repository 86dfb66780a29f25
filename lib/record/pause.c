#include "lib/record/pause.h"

#include "lib/record/tracks/call_tree.h"
#include "lib/record/tracks/line_times.h"
#include "lib/record/tracks/tracks.h"

atomic_bool pause_is_on;

/* The tracks' lock protects these. */
static int64_t resumed_ticks;
static bool interval_has_ended;

static void count_pause(bool on, int64_t now_ticks)
{
    if (!spool || interval_has_ended)
        return;
    int64_t since_ticks = spool->paused_since_ticks;
    spool->paused_since_ticks = on ? now_ticks : 0;
    if (since_ticks)
        spool->paused_ticks += now_ticks - since_ticks;
}

static void clear_current_tracks(int64_t now_ticks)
{
    for (struct track *track = tracks_first(); track; track = track->next) {
        if (!track->current)
            continue;
        *track->current = NULL;
        if (!track->shared->paused_ticks)
            track->shared->paused_ticks = now_ticks;
    }
}

void pause_set(bool on, struct track *own)
{
    if (own) {
        counters_read_next(own);
        call_tree_charge(own, spool_at(own->top->node), clock_ticks());
    }
    tracks_lock();
    bool changes = on != pause_is_on;
    if (changes) {
        int64_t now_ticks = clock_ticks();
        pause_is_on = on;
        count_pause(on, now_ticks);
        if (on)
            clear_current_tracks(now_ticks);
        else
            resumed_ticks = now_ticks;
    }
    tracks_unlock();
    if (changes && own)
        pause_end_calls(own);
    else if (changes && tracks_own_track)
        counters_skip(tracks_own_track);
    if (changes && interpreter.follow_pause)
        interpreter.follow_pause();
}

void pause_note_region_depths(struct track *track, const void *stack)
{
    uint32_t calls = 0;
    for (const struct spool_frame *frame = track->frames + 1; frame <= track->top; frame++) {
        if (!(frame->function & FRAME_OUTLIVES_CALLER)) {
            calls++;
            continue;
        }
        struct open_region *region =
            track_find_region(track, frame->function & SPOOL_FUNCTION_MASK, 0);
        if (region && (!stack || region->stack == stack))
            region->calls_below = calls;
    }
}

void pause_continue_regions(struct track *track, uint32_t calls_below, int64_t since_ticks)
{
    for (size_t i = 0; i < track->regions.count; i++) {
        struct open_region *region = &track->regions.items[i];
        if (region->calls_below > calls_below)
            continue;
        if (!call_tree_is_running(track, region->function))
            call_tree_continue(track, region->function, NULL, FRAME_OF_REGION, since_ticks);
        if (!region->start_ticks)
            region->start_ticks = since_ticks;
    }
}

static void end_calls(struct track *track, int64_t paused_ticks)
{
    if (!paused_ticks)
        return;
    counters_skip(track);
    pause_note_region_depths(track, NULL);
    line_times_clear(track, paused_ticks);
    call_tree_clear(track, paused_ticks);
}

void pause_end_calls(struct track *track)
{
    tracks_lock();
    int64_t paused_ticks = track->shared->paused_ticks;
    tracks_unlock();
    end_calls(track, paused_ticks);
}

bool pause_resume_track(struct track *track, enum resuming resuming)
{
    tracks_lock();
    bool resumes = !pause_is_on;
    int64_t paused_ticks = track->shared->paused_ticks;
    int64_t since_ticks = resumed_ticks;
    if (resumes) {
        track->shared->paused_ticks = 0;
        recorder_current_track = track;
    }
    tracks_unlock();
    if (!resumes || !since_ticks || (!paused_ticks && call_tree_depth(track)))
        return resumes;
    if (call_tree_depth(track))
        end_calls(track, paused_ticks);
    /*
     * Nothing has begun or ended on this thread since the pause ended, or the thread would have
     * resumed earlier.
     */
    if (since_ticks < track->shared->last_ticks)
        since_ticks = track->shared->last_ticks;
    track->shared->last_ticks = since_ticks;
    if (interpreter.continue_calls)
        interpreter.continue_calls(track, resuming, since_ticks);
    pause_continue_regions(track, UINT32_MAX, since_ticks);
    return true;
}

void pause_continue_interval(int64_t now_ticks)
{
    interval_has_ended = false;
    spool->paused_since_ticks = pause_is_on ? now_ticks : 0;
}

void pause_begin_interval(int64_t now_ticks)
{
    spool->paused_ticks = 0;
    pause_continue_interval(now_ticks);
}

void pause_end_interval(int64_t now_ticks)
{
    tracks_lock();
    count_pause(false, now_ticks);
    interval_has_ended = true;
    tracks_unlock();
}

void pause_forget(void)
{
    pause_is_on = false;
    resumed_ticks = 0;
}
