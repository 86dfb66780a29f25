#include "lib/record/tracks.h"

#include "lib/process/guard.h"
#include "lib/record/call_tree.h"
#include "lib/settings/settings.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

THREAD_LOCAL struct lane *_Atomic recorder_current_lane;
THREAD_LOCAL struct lane *lanes_own_lane;
static THREAD_LOCAL struct lane *shadow_lane;
static THREAD_LOCAL bool muted;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t thread_end_key;
static void (*end_calls)(struct lane *);
static struct lane *all_lanes, *free_lanes[LANE_ROLE_COUNT];
static struct lane *_Atomic main_lane;
static uint32_t lane_count;
static atomic_bool out_of_lanes;

static struct lane *make_lane(enum lane_role role)
{
    struct lane *lane = calloc(1, sizeof *lane);
    if (!lane)
        return NULL;
    lane->number = lane_count++;
    lane->min_ticks =
        settings.min_duration_ns ? clock_ticks_in(settings.min_duration_ns) : INT64_MIN;
    lane->counters_due_ticks = INT64_MAX;
    lane->shared = spool_allocate(sizeof *lane->shared, lane->number);
    if (!lane->shared || !timeline_open_lane(lane) || !call_tree_open_lane(lane)) {
        free(lane);
        return NULL;
    }
    lane->shared->thread_id = gettid();
    lane->shared->role = role;
    lane->shared->last_ticks = spool->first.ticks;
    spool_publish(lane->shared, CHUNK_LANE);
    lane->next = all_lanes;
    return all_lanes = lane;
}

struct lane *lanes_take(enum lane_role role)
{
    if (out_of_lanes)
        return NULL;
    GUARD_SCOPE();
    lanes_lock();
    struct lane *lane = free_lanes[role] ? free_lanes[role] : make_lane(role);
    if (lane) {
        free_lanes[role] = lane->next_free;
        lane->current = role == LANE_OF_THREAD ? &recorder_current_lane : NULL;
        lane->thread_id = gettid();
        if (!main_lane && role == LANE_OF_THREAD)
            lanes_set_main(lane);
    }
    lanes_unlock();
    if (lane) {
        lane->errno_address = &errno;
        pthread_setspecific(thread_end_key, lane);
        counters_open_lane(lane);
    } else {
        out_of_lanes = true;
        spool_note(SHORTFALL_CALLS_LOST);
    }
    return lane;
}

/* Lanes are reused, or a program that starts threads without end would grow without end. */
static void give_back(struct lane *lane)
{
    if (!lane)
        return;
    end_calls(lane);
    counters_close_lane(lane);
    lane->regions.count = 0;
    lanes_lock();
    lane->current = NULL;
    lane->shared->paused_ticks = 0;
    if (lane != main_lane) {
        lane->next_free = free_lanes[lane->shared->role];
        free_lanes[lane->shared->role] = lane;
    }
    lanes_unlock();
}

static void on_thread_end(void *unused)
{
    (void)unused;
    give_back(lanes_own_lane);
    give_back(shadow_lane);
    recorder_current_lane = lanes_own_lane = shadow_lane = NULL;
}

bool lanes_start(void (*at_thread_end)(struct lane *))
{
    end_calls = at_thread_end;
    return pthread_key_create(&thread_end_key, on_thread_end) == 0;
}

void lanes_leave_parent(void)
{
    recorder_current_lane = lanes_own_lane = shadow_lane = NULL;
    main_lane = all_lanes = NULL;
    memset(free_lanes, 0, sizeof free_lanes);
    lane_count = 0;
}

struct lane *lanes_own(void)
{
    if (!lanes_own_lane && !muted)
        lanes_own_lane = lanes_take(LANE_OF_THREAD);
    return lanes_own_lane;
}

struct lane *lanes_shadow(void)
{
    if (!shadow_lane)
        shadow_lane = lanes_take(LANE_SHADOW);
    return shadow_lane;
}

struct lane *lanes_of_thread(int thread_id)
{
    lanes_lock();
    struct lane *lane = all_lanes;
    while (lane && !(lane->current && lane->thread_id == thread_id))
        lane = lane->next;
    lanes_unlock();
    return lane;
}

bool lanes_is_mine(const struct lane *lane)
{
    return lane == lanes_own_lane || lane == shadow_lane;
}

void lanes_mute(void)
{
    muted = true;
    on_thread_end(NULL);
}

struct lane *lanes_main(void)
{
    return main_lane;
}

void lanes_set_main(struct lane *lane)
{
    main_lane = lane;
    spool->main_lane = lane->number;
}

void lanes_lock(void)
{
    pthread_mutex_lock(&lock);
}

void lanes_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

struct lane *lanes_first(void)
{
    return all_lanes;
}
