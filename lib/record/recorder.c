#include "lib/record/recorder.h"

#include "lib/counters/roofline_probe.h"
#include "lib/process/guard.h"
#include "lib/process/process_facts.h"
#include "lib/record/functions.h"
#include "lib/record/line_times.h"
#include "lib/record/pause.h"
#include "lib/record/source.h"
#include "lib/record/subscriptions.h"
#include "lib/settings/settings.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum state { STATE_IDLE, STATE_RECORDING, STATE_FORKED, STATE_FAILED, STATE_STOPPED };
enum { REHEARSALS = 5 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum state state;

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
    lanes_lock();
    functions_lock();
}

static void after_fork(void)
{
    functions_unlock();
    lanes_unlock();
    pthread_mutex_unlock(&lock);
}

/* Most children exec at once, so a child's own spool waits for its first recorded call. */
static void after_fork_in_child(void)
{
    GUARD_SCOPE();
    spool_leave_parent();
    counters_leave_parent();
    lanes_leave_parent();
    feed_leave_parent();
    if (state == STATE_RECORDING)
        state = STATE_FORKED;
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
    spool->mode = (uint32_t)settings.mode;
    spool->keeps_timeline = settings.timeline_ranks[0] != '\0';
    pause_begin_span(first.ticks);
    process_facts_describe(spool);
    functions_start();
    call_tree_start();
    timeline_start(settings.max_timeline_bytes);
    counters_start();
    spool_mark_time();
    spool->upkeep_ticks += clock_ticks() - first.ticks;
    return true;
}

static void end_calls(struct lane *lane)
{
    pause_settle(lane);
    line_times_clear(lane, clock_ticks());
    call_tree_unwind(lane, 0);
}

void recorder_forgo(void)
{
    state = STATE_FAILED;
}

bool recorder_start(void)
{
    if (state != STATE_IDLE && state != STATE_FORKED)
        return state == STATE_RECORDING;
    recorder_configure();
    GUARD_SCOPE();
    pthread_mutex_lock(&lock);
    if (state == STATE_IDLE && (!lanes_start(end_calls) ||
                                pthread_atfork(before_fork, after_fork, after_fork_in_child) != 0))
        state = STATE_FAILED;
    bool opens = state == STATE_IDLE || state == STATE_FORKED;
    if (opens)
        state = open_recording() ? STATE_RECORDING : STATE_FAILED;
    pthread_mutex_unlock(&lock);
    if (opens && state == STATE_RECORDING)
        sources_notify(ON_START);
    return state == STATE_RECORDING;
}

struct lane *recorder_own_lane(void)
{
    return recorder_start() ? lanes_own() : NULL;
}

struct lane *recorder_wake(enum waking waking)
{
    struct lane *lane = pause_is_on ? NULL : recorder_own_lane();
    return lane && pause_wake(lane, waking) ? lane : NULL;
}

int64_t recorder_rehearse(void (*run)(void *), void *argument)
{
    struct lane *lane = recorder_start() ? lanes_shadow() : NULL;
    if (!lane)
        return 0;
    recorder_current_lane = lane;
    int64_t fewest_ticks = INT64_MAX;
    for (int i = 0; i < REHEARSALS; i++) {
        int64_t start_ticks = clock_ticks();
        run(argument);
        int64_t ticks = clock_ticks() - start_ticks;
        if (ticks < fewest_ticks)
            fewest_ticks = ticks;
    }
    recorder_current_lane = NULL;
    return fewest_ticks;
}

void recorder_say_warnings(void)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&said))
        settings_say_warnings(&settings);
}

void recorder_set_paused(bool on)
{
    recorder_configure();
    pause_set(on, on ? recorder_lane() : NULL);
}

void recorder_mute_thread(void)
{
    lanes_mute();
    sources_notify(ON_THREAD_MUTED);
}

void recorder_stop(void)
{
    if (state == STATE_RECORDING)
        sources_notify(ON_STOP);
    if (atomic_exchange(&state, STATE_STOPPED) != STATE_RECORDING)
        return;
    GUARD_SCOPE();
    if (lanes_own_lane) {
        pause_settle(lanes_own_lane);
        line_times_clear(lanes_own_lane, clock_ticks());
        counters_close_lane(lanes_own_lane);
    }
    recorder_current_lane = NULL;
    timeline_close();
    process_facts_measure(spool);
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
