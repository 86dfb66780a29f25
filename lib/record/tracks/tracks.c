#include "lib/record/tracks/tracks.h"

#include "common/thread_id.h"
#include "lib/process/guard.h"
#include "lib/record/tracks/call_tree.h"
#include "lib/settings/settings.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    RETRY_NS = 1000000,
    MOST_LEFT_OUT = 64,
};

THREAD_LOCAL struct track *_Atomic recorder_current_track;
THREAD_LOCAL struct track *tracks_own_track;
static THREAD_LOCAL struct track *scratch_track;
static THREAD_LOCAL bool muted;
static THREAD_LOCAL int64_t retry_ns; /* 0 unless this thread has been refused a track */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t thread_end_key;
static void (*end_calls)(struct track *);
static struct track *all_tracks;
static struct track *free_tracks[TRACK_ROLE_COUNT];
static struct track *_Atomic main_track;
static uint32_t track_count;
static _Atomic int left_out[MOST_LEFT_OUT];
static _Atomic size_t left_out_count;

static struct track *make_track(enum track_role role)
{
    if (track_count >= TRACKS_MOST) {
        spool_note(SHORTFALL_TOO_MANY_THREADS);
        return NULL;
    }
    struct track *track = calloc(1, sizeof *track);
    if (!track) {
        spool_note(SHORTFALL_NO_MEMORY);
        return NULL;
    }
    track->number = track_count;
    track->min_ticks = INT64_MIN;
    if (settings.min_duration_ns)
        track->min_ticks = clock_ticks_in(settings.min_duration_ns);
    track->counters_due_ticks = INT64_MAX;
    /* The largest part comes first, so that attempts that fail do not use up the spool. */
    if (timeline_open_track(track))
        track->shared = spool_allocate(sizeof *track->shared, track->number);
    if (!track->shared || !call_tree_open_track(track)) {
        free(track);
        return NULL;
    }
    track_count++;
    track->shared->buffer = spool_offset(track->cursor);
    track->shared->thread_id = thread_id_own();
    track->shared->role = role;
    track->shared->last_ticks = spool->first.ticks;
    spool_publish(track->shared, CHUNK_TRACK);
    track->next = all_tracks;
    return all_tracks = track;
}

struct track *tracks_take(enum track_role role)
{
    if (retry_ns && clock_system_ns(CLOCK_MONOTONIC) < retry_ns)
        return NULL;
    GUARD_SCOPE();
    tracks_lock();
    struct track *track = free_tracks[role];
    if (!track)
        track = make_track(role);
    if (track) {
        free_tracks[role] = track->next_free;
        track->current = role == TRACK_OF_THREAD ? &recorder_current_track : NULL;
        track->holder = NULL;
        if (role == TRACK_OF_THREAD)
            track->holder = &tracks_own_track;
        else if (role == TRACK_SCRATCH)
            track->holder = &scratch_track;
        track->thread_id = thread_id_own();
        if (!main_track && role == TRACK_OF_THREAD)
            tracks_set_main(track);
    }
    tracks_unlock();
    if (track) {
        track->errno_address = &errno;
        pthread_setspecific(thread_end_key, track);
        counters_open_track(track);
    } else {
        spool->lost_threads += !retry_ns;
        retry_ns = clock_system_ns(CLOCK_MONOTONIC) + RETRY_NS;
        spool_note(SHORTFALL_CALLS_LOST);
    }
    return track;
}

/* Tracks are reused, or a program that starts threads without end would grow without end. */
static void release_track(struct track *track)
{
    if (!track)
        return;
    end_calls(track);
    counters_close_track(track);
    track->regions.count = 0;
    tracks_lock();
    track->current = NULL;
    track->holder = NULL;
    track->shared->paused_ticks = 0;
    if (track != main_track) {
        track->next_free = free_tracks[track->shared->role];
        free_tracks[track->shared->role] = track;
    }
    tracks_unlock();
}

static void on_thread_end(void *unused)
{
    GUARD_SCOPE();
    (void)unused;
    release_track(tracks_own_track);
    release_track(scratch_track);
    recorder_current_track = tracks_own_track = scratch_track = NULL;
}

bool tracks_start(void (*at_thread_end)(struct track *))
{
    end_calls = at_thread_end;
    return pthread_key_create(&thread_end_key, on_thread_end) == 0;
}

void tracks_leave_parent(void)
{
    recorder_current_track = tracks_own_track = scratch_track = NULL;
    main_track = all_tracks = NULL;
    memset(free_tracks, 0, sizeof free_tracks);
    track_count = 0;
    retry_ns = 0;
    left_out_count = 0;
}

void tracks_withdraw(void)
{
    tracks_lock();
    for (struct track *track = all_tracks; track; track = track->next) {
        if (track->current)
            *track->current = NULL;
        if (track->holder)
            *track->holder = NULL;
    }
    tracks_leave_parent();
    tracks_unlock();
}

void tracks_leave_out(int thread_id)
{
    if (left_out_count == MOST_LEFT_OUT)
        return;
    left_out[left_out_count] = thread_id;
    left_out_count++;
}

bool tracks_is_left_out(int thread_id)
{
    for (size_t i = 0; i < left_out_count; i++)
        if (left_out[i] == thread_id)
            return true;
    return false;
}

struct track *tracks_own(void)
{
    if (!tracks_own_track && !tracks_is_muted())
        tracks_own_track = tracks_take(TRACK_OF_THREAD);
    return tracks_own_track;
}

/* glibc keeps the first keys' values within the thread, and allocates room for the others. */
bool tracks_can_take_without_libc(void)
{
    enum { KEYS_WITHIN_THREAD = 32 };
    return tracks_own_track || thread_end_key < KEYS_WITHIN_THREAD;
}

struct track *tracks_scratch(void)
{
    if (!scratch_track)
        scratch_track = tracks_take(TRACK_SCRATCH);
    if (!scratch_track)
        spool_note(SHORTFALL_ORDER_LOST);
    return scratch_track;
}

struct track *tracks_of_thread(int thread_id)
{
    tracks_lock();
    struct track *track = all_tracks;
    while (track && !(track->current && track->thread_id == thread_id))
        track = track->next;
    tracks_unlock();
    return track;
}

bool tracks_is_mine(const struct track *track)
{
    return track == tracks_own_track || track == scratch_track;
}

void tracks_mute(void)
{
    muted = true;
    on_thread_end(NULL);
}

bool tracks_is_muted(void)
{
    return muted || (left_out_count && tracks_is_left_out(thread_id_own()));
}

struct track *tracks_main(void)
{
    return main_track;
}

void tracks_set_main(struct track *track)
{
    main_track = track;
    spool->main_track = track->number;
}

void tracks_lock(void)
{
    if (!guard.holds_locks)
        pthread_mutex_lock(&lock);
}

bool tracks_try_lock(void)
{
    return pthread_mutex_trylock(&lock) == 0;
}

void tracks_unlock(void)
{
    if (!guard.holds_locks)
        pthread_mutex_unlock(&lock);
}

struct track *tracks_first(void)
{
    return all_tracks;
}
