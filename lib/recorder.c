#include "lib/recorder.h"

#include "common/rank_list.h"
#include "lib/functions.h"
#include "lib/process_facts.h"
#include "lib/settings.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum state { STATE_IDLE, STATE_RECORDING, STATE_FORKED, STATE_FAILED, STATE_STOPPED };
enum { REHEARSALS = 5 };

THREAD_LOCAL struct lane *recorder_current_lane;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum state state;
static pthread_key_t thread_end_key;
static struct lane *free_lanes, *rehearsal_lane, *main_lane;
static uint32_t lane_count;
static atomic_bool out_of_lanes;

static struct lane *make_lane(bool rehearsal)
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
    lane->shared->rehearsal = rehearsal;
    lane->shared->last_ticks = clock_ticks();
    spool_publish(lane->shared, CHUNK_LANE);
    return lane;
}

/* Lanes are reused, or a program that starts threads without end would grow without end. */
static void on_thread_end(void *unused)
{
    (void)unused;
    struct lane *lane = recorder_current_lane;
    if (!lane)
        return;
    call_tree_unwind(lane, 0);
    counters_close_lane(lane);
    recorder_current_lane = NULL;
    pthread_mutex_lock(&lock);
    if (lane != main_lane) {
        lane->next_free = free_lanes;
        free_lanes = lane;
    }
    pthread_mutex_unlock(&lock);
}

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
    functions_lock();
}

static void after_fork(void)
{
    functions_unlock();
    pthread_mutex_unlock(&lock);
}

/* Most children exec at once, so a child's own spool waits for its first recorded call. */
static void after_fork_in_child(void)
{
    int saved_errno = errno;
    spool_leave_parent();
    counters_leave_parent();
    recorder_current_lane = free_lanes = rehearsal_lane = main_lane = NULL;
    lane_count = 0;
    if (state == STATE_RECORDING)
        state = STATE_FORKED;
    after_fork();
    errno = saved_errno;
}

static void configure(void)
{
    int saved_errno = errno;
    settings_read(&settings, environ);
    process_facts_start();
    clock_start(settings.clock == CLOCK_CHOICE_SYSTEM);
    errno = saved_errno;
}

void recorder_configure(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, configure);
}

static bool open_recording(void)
{
    struct clock_pair first = clock_read_pair();
    int64_t first_unix_ns = clock_system_ns(CLOCK_REALTIME);
    struct failure failure = {""};
    bool opened = spool_open(&failure);
    if (failure.text[0])
        TEXT_ADD(settings.warnings, "%s\n", failure.text);
    if (!opened)
        return false;
    spool->first = first;
    spool->first_unix_ns = first_unix_ns;
    spool->clock_domain = clock_domain();
    spool->compression = (uint32_t)settings.compression;
    spool->keeps_timeline = true;
    process_facts_describe(spool);
    functions_start();
    call_tree_start();
    timeline_start(settings.max_timeline_bytes);
    counters_start();
    spool_mark_time();
    spool->upkeep_ticks += clock_ticks() - first.ticks;
    return true;
}

bool recorder_start(void)
{
    if (state != STATE_IDLE && state != STATE_FORKED)
        return state == STATE_RECORDING;
    recorder_configure();
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    if (state == STATE_IDLE && (pthread_key_create(&thread_end_key, on_thread_end) != 0 ||
                                pthread_atfork(before_fork, after_fork, after_fork_in_child) != 0))
        state = STATE_FAILED;
    if (state == STATE_IDLE || state == STATE_FORKED)
        state = open_recording() ? STATE_RECORDING : STATE_FAILED;
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
    return state == STATE_RECORDING;
}

struct lane *recorder_attach_thread(void)
{
    if (out_of_lanes || !recorder_start())
        return NULL;
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    struct lane *lane = free_lanes ? free_lanes : make_lane(false);
    if (lane) {
        free_lanes = lane->next_free;
        if (!main_lane) {
            main_lane = lane;
            spool->main_lane = lane->number;
        }
    }
    pthread_mutex_unlock(&lock);
    if (lane) {
        lane->errno_address = &errno;
        pthread_setspecific(thread_end_key, lane);
        counters_open_lane(lane);
    } else {
        out_of_lanes = true;
        spool_note(SHORTFALL_CALLS_LOST);
    }
    errno = saved_errno;
    return recorder_current_lane = lane;
}

int64_t recorder_rehearse(void (*run)(void *), void *argument)
{
    if (!recorder_start())
        return 0;
    pthread_mutex_lock(&lock);
    struct lane *lane = rehearsal_lane ? rehearsal_lane : make_lane(true);
    rehearsal_lane = NULL;
    pthread_mutex_unlock(&lock);
    if (!lane)
        return 0;
    struct lane *own = recorder_current_lane;
    lane->errno_address = &errno;
    recorder_current_lane = lane;
    int64_t fewest_ticks = INT64_MAX;
    for (int i = 0; i < REHEARSALS; i++) {
        int64_t start_ticks = clock_ticks();
        run(argument);
        int64_t ticks = clock_ticks() - start_ticks;
        if (ticks < fewest_ticks)
            fewest_ticks = ticks;
    }
    recorder_current_lane = own;
    pthread_mutex_lock(&lock);
    rehearsal_lane = lane;
    pthread_mutex_unlock(&lock);
    return fewest_ticks;
}

void recorder_say_warnings(void)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&said))
        settings_say_warnings(&settings);
}

void recorder_mpi_started(int rank, int ranks, bool secondary, const char *library)
{
    struct lane *lane = recorder_lane();
    if (!lane)
        return;
    pthread_mutex_lock(&lock);
    main_lane = lane;
    pthread_mutex_unlock(&lock);
    spool->main_lane = lane->number;
    spool->secondary |= secondary;
    spool->keeps_timeline = rank_list_contains(settings.timeline_ranks, rank);
    if (!spool->keeps_timeline)
        timeline_close();
    TEXT_SET(spool->mpi_library, "%s", library);
    process_facts_measure(spool);
    spool_mark_time();
    spool->init_mpi_ticks = lane->shared->mpi_ticks;
    spool->init_ticks = clock_ticks();
    call_tree_mark_startup(lane, spool->init_ticks);
    spool->ranks = ranks;
    spool->rank = rank;
}

void recorder_mpi_finalizing(void)
{
    if (state != STATE_RECORDING || !main_lane)
        return;
    spool->finalize_mpi_ticks = main_lane->shared->mpi_ticks;
    spool->finalize_ticks = clock_ticks();
}

void recorder_stop(void)
{
    if (atomic_exchange(&state, STATE_STOPPED) != STATE_RECORDING)
        return;
    int saved_errno = errno;
    if (recorder_current_lane)
        counters_close_lane(recorder_current_lane);
    recorder_current_lane = NULL;
    timeline_close();
    process_facts_measure(spool);
    spool_mark_time();
    spool->end_ticks = clock_ticks();
    spool_restore();
    errno = saved_errno;
}

bool recorder_has_stopped(void)
{
    return state == STATE_STOPPED;
}
