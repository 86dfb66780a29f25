#include "lib/record/recorder.h"

#include "lib/counters/roofline_probe.h"
#include "lib/loader/loaded_objects.h"
#include "lib/process/guard.h"
#include "lib/process/process_facts.h"
#include "lib/process/signal_frames.h"
#include "lib/record/budget/budget.h"
#include "lib/record/names/filter_use.h"
#include "lib/record/names/functions.h"
#include "lib/record/names/own_packages.h"
#include "lib/record/pause.h"
#include "lib/record/source.h"
#include "lib/record/subscriptions.h"
#include "lib/record/tracks/line_times.h"
#include "lib/settings/settings.h"

#include <pthread.h>
#include <unistd.h>

enum state { STATE_IDLE, STATE_RECORDING, STATE_FORKED, STATE_FAILED, STATE_STOPPED };
enum { CALIBRATION_RUNS = 5, CHILD_RETRY_NS = 10000000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum state state;
static _Atomic int64_t child_retry_ns; /* when a forked child next tries to make its spool */

static THREAD_LOCAL bool fork_holds_locks;

static bool try_locks(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return false;
    if (tracks_try_lock()) {
        if (functions_try_lock())
            return true;
        tracks_unlock();
    }
    pthread_mutex_unlock(&lock);
    return false;
}

/*
 * Other libraries' handlers run while the locks are held, and must not be recorded. A signal
 * handler that forks may have interrupted the holder of a lock, so it does not wait.
 */
static void before_fork(void)
{
    GUARD_SCOPE();
    guard.in_recorder++;
    fork_holds_locks = try_locks();
    if (fork_holds_locks || signal_frames_in_handler())
        return;
    pthread_mutex_lock(&lock);
    tracks_lock();
    functions_lock();
    fork_holds_locks = true;
}

static void after_fork(void)
{
    if (fork_holds_locks) {
        functions_unlock();
        tracks_unlock();
        pthread_mutex_unlock(&lock);
    }
    guard.in_recorder--;
}

/* Most children exec at once, so a child's own spool waits for its first recorded call. */
static void after_fork_in_child(void)
{
    GUARD_SCOPE();
    spool_leave_parent();
    counters_leave_parent();
    tracks_leave_parent();
    subscriptions_leave_parent();
    if (state == STATE_RECORDING)
        state = fork_holds_locks ? STATE_FORKED : STATE_FAILED;
    child_retry_ns = 0;
    after_fork();
    sources_notify(ON_FORK);
}

static void configure(void)
{
    GUARD_SCOPE();
    settings_read(&settings, environ);
    pause_is_on = settings.start == START_PAUSED;
    process_facts_start();
    clock_start(settings.clock == CLOCK_CHOICE_SYSTEM);
}

void recorder_configure(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, configure);
}

/* `own_run` is as spool_open takes it. */
static bool open_recording(const struct launch *own_run)
{
    struct clock_pair first = clock_read_pair();
    int64_t first_unix_ns = clock_system_ns(CLOCK_REALTIME);
    struct failure failure = {""};
    bool opened = spool_open(own_run, &failure);
    if (failure.text[0])
        TEXT_ADD(settings.warnings, "%s\n", failure.text);
    if (!opened)
        return false;
    spool->first = first;
    spool->first_unix_ns = first_unix_ns;
    spool->clock_domain = clock_domain();
    spool->compression = (uint32_t)settings.compression;
    spool->mode = (uint32_t)settings.mode;
    spool->keeps_timeline = settings.timeline_ranks[0] != '\0';
    pause_begin_interval(first.ticks);
    budget_start();
    process_facts_describe(spool);
    filter_use_start();
    own_packages_start();
    functions_start();
    path_budget_start();
    timeline_start(settings.max_timeline_bytes);
    counters_start();
    if (spool_is_owner())
        sources_notify(ON_INTERVAL_BEGIN);
    spool_mark_time();
    spool_add_overhead(first.ticks);
    return true;
}

static void end_calls(struct track *track)
{
    pause_end_calls(track);
    line_times_clear(track, clock_ticks());
    call_tree_unwind(track, 0);
}

/* The caller holds the lock. */
static bool set_up(void)
{
    static bool is_set_up;
    if (!is_set_up)
        is_set_up = tracks_start(end_calls) &&
                    pthread_atfork(before_fork, after_fork, after_fork_in_child) == 0;
    return is_set_up;
}

void recorder_forgo(void)
{
    state = STATE_FAILED;
}

bool recorder_start(void)
{
    if (state != STATE_IDLE && state != STATE_FORKED)
        return state == STATE_RECORDING;
    if (child_retry_ns && clock_system_ns(CLOCK_MONOTONIC) < child_retry_ns)
        return false;
    recorder_configure();
    GUARD_SCOPE();
    pthread_mutex_lock(&lock);
    if (state == STATE_IDLE && !set_up())
        state = STATE_FAILED;
    bool opens = state == STATE_IDLE || state == STATE_FORKED;
    if (opens && open_recording(NULL))
        state = STATE_RECORDING;
    else if (state == STATE_FORKED)
        child_retry_ns = clock_system_ns(CLOCK_MONOTONIC) + CHILD_RETRY_NS;
    else if (opens)
        state = STATE_FAILED;
    pthread_mutex_unlock(&lock);
    if (opens && state == STATE_RECORDING) {
        loaded_objects_start();
        sources_notify(ON_START);
    }
    return state == STATE_RECORDING;
}

struct track *recorder_own_track(void)
{
    if (!recorder_start())
        return NULL;
    return tracks_own();
}

struct track *recorder_resume_thread(enum resuming resuming)
{
    if (pause_is_on)
        return NULL;
    struct track *track = recorder_own_track();
    if (!track || !pause_resume_track(track, resuming))
        return NULL;
    return track;
}

int64_t recorder_calibrate(void (*run)(void *), void *argument)
{
    if (!recorder_start())
        return 0;
    struct track *track = tracks_scratch();
    if (!track)
        return 0;
    recorder_current_track = track;
    int64_t fewest_ticks = INT64_MAX;
    for (int i = 0; i < CALIBRATION_RUNS; i++) {
        int64_t start_ticks = clock_ticks();
        run(argument);
        int64_t ticks = clock_ticks() - start_ticks;
        if (ticks < fewest_ticks)
            fewest_ticks = ticks;
    }
    recorder_current_track = NULL;
    return fewest_ticks;
}

void recorder_say_warnings(void)
{
    GUARD_SCOPE();
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&said))
        settings_say_warnings(&settings);
}

void recorder_set_paused(bool on)
{
    recorder_configure();
    struct track *own = NULL;
    if (on)
        own = recorder_track();
    pause_set(on, own);
}

void recorder_mute_thread(void)
{
    tracks_mute();
    sources_notify(ON_THREAD_MUTED);
}

void recorder_stop(void)
{
    if (state == STATE_RECORDING)
        sources_notify(ON_STOP);
    if (atomic_exchange(&state, STATE_STOPPED) != STATE_RECORDING)
        return;
    GUARD_SCOPE();
    if (tracks_own_track) {
        pause_end_calls(tracks_own_track);
        line_times_clear(tracks_own_track, clock_ticks());
        counters_close_track(tracks_own_track);
    }
    recorder_current_track = NULL;
    sources_notify(ON_INTERVAL_END);
    timeline_close();
    spool_count_lost_children();
    process_facts_measure(spool);
    process_facts_measure_kernel(spool);
    spool_mark_time();
    spool->end_ticks = clock_ticks();
    if (settings.roofline && spool_is_owner() && !(spool->mode & MODE_EMULATED)) {
        spool->peak_flops_per_s = roofline_probe_flops_per_s();
        spool->peak_bytes_per_s = roofline_probe_bytes_per_s();
    }
    spool_restore();
}

bool recorder_has_stopped(void)
{
    return state == STATE_STOPPED;
}

bool recorder_restart(struct launch run)
{
    GUARD_SCOPE();
    const struct spool_header *earlier = spool;
    pause_forget();
    sources_notify(ON_FORK);
    pthread_mutex_lock(&lock);
    bool opens = set_up() && open_recording(&run);
    if (opens && earlier) {
        /* The hooks are calibrated only once. */
        spool->python_call_cost_ticks = earlier->python_call_cost_ticks;
        spool->counted_call_cost_ticks = earlier->counted_call_cost_ticks;
    }
    /* The caller's track is the main one, so it is taken before any other thread can have one. */
    opens = opens && tracks_own();
    if (opens)
        state = STATE_RECORDING;
    pthread_mutex_unlock(&lock);
    if (opens) {
        loaded_objects_start();
        sources_notify(ON_START);
    }
    return opens;
}
