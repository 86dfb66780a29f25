/*
 * This file is the sampler's thread. It decides when to tick, and it starts, suspends and stops the
 * thread as the process starts, forks and ends. tick.h says what a tick does.
 */
#include "common/safe_read.h"
#include "common/thread_id.h"
#include "lib/loader/own_heap.h"
#include "lib/process/headroom.h"
#include "lib/process/own_thread.h"
#include "lib/record/budget/counted_calls.h"
#include "lib/record/budget/windows.h"
#include "lib/record/episode.h"
#include "lib/record/heartbeat.h"
#include "lib/record/memory_hooks.h"
#include "lib/record/pause.h"
#include "lib/record/source.h"
#include "lib/record/span.h"
#include "lib/record/tracks/counters.h"
#include "lib/settings/settings.h"
#include "sources/sampler/capture.h"
#include "sources/sampler/libraries.h"
#include "sources/sampler/line_samples.h"
#include "sources/sampler/native_threads.h"
#include "sources/sampler/sample_tree.h"
#include "sources/sampler/tick.h"
#include "sources/sampler/time_series.h"
#include "sources/sampler/unseen_samples.h"

#include <pthread.h>
#include <sys/param.h>
#include <sys/prctl.h>

enum { TICK_TIMEOUT_S = 2 };
/*
 * Where only lines are sampled, a long run needs fewer samples a second, and ticks get a share of
 * one core.
 */
enum { ENOUGH_TICKS = 300, LONGEST_PERIOD_NS = 50000000, TICK_COSTS_IN_A_PERIOD = 100 };
/* A deep stack is read in many system calls, and each puts the next tick off by this much. */
enum { NS_FOR_A_READ = 200000 };
/*
 * Samples of lines alone do not take what a limit on address space may leave the program short of.
 */
enum { SPARE_BYTES = 256 << 20 };

/* The lock is held during a tick, so that a fork copies no lock that the sampler has taken. */
static pthread_mutex_t tick_lock = PTHREAD_MUTEX_INITIALIZER;
static bool fork_holds_lock;
static atomic_bool started;
static atomic_bool stopping;
static pthread_key_t main_thread_key;
static bool has_main_thread_key;
/*
 * The schedule outlasts a thread, so that a program that forks more often than we tick is still
 * sampled.
 */
static struct schedule {
    int64_t due_ns; /* 0 until this process has begun to sample */
    int64_t last_ticks;
    int64_t began_ns;
    int64_t tick_cost_ns;
} schedule;
static atomic_bool has_gap; /* since the last tick */

/* A function that is only counted would get no time, so no further one is chosen. */
static void note_loss(void)
{
    counted_calls_are_sampled = false;
    has_gap = true;
    if (!stopping)
        spool_note(SHORTFALL_SAMPLES_MISSING);
}

static bool run(void);
static struct own_thread sampler = {.work = run, .on_loss = note_loss};

/* Returns the shortest period that a tick's cost and the run's age allow. */
static int64_t wanted_period_ns(int64_t now_ns, int64_t deep_reads)
{
    int64_t period_ns = deep_reads * NS_FOR_A_READ;
    if (settings_sample_stacks())
        return period_ns;
    period_ns = MAX(period_ns, MIN((now_ns - schedule.began_ns) / ENOUGH_TICKS, LONGEST_PERIOD_NS));
    return MAX(period_ns, schedule.tick_cost_ns * TICK_COSTS_IN_A_PERIOD);
}

/*
 * Ranks that wait for each other would each pay for all the others' ticks, unless they tick at the
 * same moments. So the calendar clock is cut into periods, each of which has one tick, and a period
 * is the user's times a power of two. The tick's place in it varies, so that a periodic program is
 * not always sampled at the same phase.
 */
static void schedule_next_tick(int64_t deep_reads)
{
    int64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
    int64_t now_unix_ns = clock_system_ns(CLOCK_REALTIME);
    int64_t wanted_ns = wanted_period_ns(now_ns, deep_reads);
    int64_t period_ns = 1000000000 / settings.sample_rate;
    while (period_ns * 3 / 2 < wanted_ns)
        period_ns *= 2;
    /* Whatever a tick costs, the program keeps most of the processor. */
    int64_t earliest_ns = now_unix_ns + period_ns / 4;
    int64_t due_unix_ns = 0;
    for (int64_t number = now_unix_ns / period_ns; due_unix_ns < earliest_ns; number++) {
        uint64_t chance = hash_add(hash_add((uint64_t)period_ns, (uint64_t)number), 1) >> 16;
        due_unix_ns = number * period_ns + (int64_t)(chance % (uint64_t)(period_ns / 2));
    }
    schedule.due_ns = now_ns + due_unix_ns - now_unix_ns;
}

static bool begin_sampling(void)
{
    int64_t now_ticks = clock_ticks();
    int64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
    schedule = (struct schedule){.due_ns = now_ns, .last_ticks = now_ticks, .began_ns = now_ns};
    line_samples_start();
    time_series_start();
    native_threads_start();
    unseen_samples_start();
    schedule_next_tick(0);
    uintptr_t probe = 1;
    return safe_read_word((uintptr_t)&probe) && (!settings_sample_stacks() || sample_tree_start());
}

static bool set_up(void)
{
    prctl(PR_SET_NAME, "mpyprof");
    prctl(PR_SET_TIMERSLACK, 1000);
    pthread_mutex_lock(&tick_lock);
    bool ready = !stopping && sampled_threads_start() && (schedule.due_ns || begin_sampling());
    counted_calls_are_sampled = ready && !settings_sample_stacks();
    /* The next sample must not get the time in which there was no sampler. */
    if (atomic_exchange(&has_gap, false))
        schedule.last_ticks = clock_ticks();
    if (!ready)
        note_loss();
    pthread_mutex_unlock(&tick_lock);
    return ready;
}

/*
 * Asks for the windows that come before the next tick. It returns false as soon as the thread is to
 * end.
 */
static bool sleep_until_tick(void)
{
    for (int64_t due_ns = windows_due_ns(); due_ns < schedule.due_ns; due_ns = windows_due_ns()) {
        if (!own_thread_sleep_until(&sampler, due_ns))
            return false;
        pthread_mutex_lock(&tick_lock);
        bool goes_on = !stopping;
        if (goes_on)
            windows_ask();
        pthread_mutex_unlock(&tick_lock);
        if (!goes_on)
            break;
    }
    return own_thread_sleep_until(&sampler, schedule.due_ns);
}

static bool run(void)
{
    own_heap_adopt();
    GUARD_SCOPE();
    int64_t used_ns = 0;
    for (bool goes_on = set_up(); goes_on;) {
        bool stays = sleep_until_tick();
        if (!stays && clock_system_ns(CLOCK_MONOTONIC) < schedule.due_ns)
            return true;
        if (episode_has_ended()) {
            pause_set(true, NULL);
            break;
        }
        pthread_mutex_lock(&tick_lock);
        int64_t now_ticks = clock_ticks();
        int64_t before_ns = used_ns;
        heartbeat_beat(now_ticks);
        struct tick_outcome outcome = {0};
        if (!stopping)
            outcome = tick_look_at_threads(now_ticks, now_ticks - schedule.last_ticks);
        goes_on = outcome.found_threads;
        schedule.last_ticks = now_ticks;
        used_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
        if (goes_on)
            spool->overhead_ticks += clock_ticks_in(used_ns - before_ns);
        schedule.tick_cost_ns += (used_ns - before_ns - schedule.tick_cost_ns) / 16;
        pthread_mutex_unlock(&tick_lock);
        if (goes_on) {
            used_ns += memory_hooks.look_at_family();
            counters_cover_own_thread();
        }
        schedule_next_tick(outcome.deep_reads);
        if (goes_on && !stays)
            return true;
    }
    tick_release_captures();
    return false;
}

/*
 * The wait times out, since a caller in a signal handler may hold a lock that the tick is waiting
 * for.
 */
static bool wait_for_tick(void)
{
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += TICK_TIMEOUT_S;
    return pthread_mutex_timedlock(&tick_lock, &limit) == 0;
}

/* A signal handler may fork while its thread holds all the locks that a tick could need. */
static void before_fork(void)
{
    if (!guard.holds_locks && wait_for_tick())
        fork_holds_lock = true;
}

static void after_fork(void)
{
    if (fork_holds_lock) {
        fork_holds_lock = false;
        pthread_mutex_unlock(&tick_lock);
    }
}

static void after_fork_in_child(void)
{
    tick_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    fork_holds_lock = false;
    started = false;
    schedule = (struct schedule){0};
    sampled_threads_leave_parent();
    capture_leave_parent();
}

/*
 * After the main thread's pthread_exit, the last thread to end runs the exit handlers and flushes
 * the streams. Ours must not be that one: it has neither the descriptors nor the stack for it.
 */
static void on_main_thread_exit(void *unused)
{
    (void)unused;
    own_thread_suspend_all();
    for (int i = 0; i < sampled_thread_count && started && !stopping; i++)
        if (sampled_threads[i].thread_id && sampled_threads[i].thread_id != thread_id_own())
            note_loss();
}

static void set_up_process(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
    has_main_thread_key = pthread_key_create(&main_thread_key, on_main_thread_exit) == 0;
    own_heap_install();
    if (settings_sample_stacks())
        unwinder_start();
}

static bool is_wanted(void)
{
    return settings_sample_stacks() || (interpreter.list_threads && !(spool->mode & MODE_EMULATED));
}

static bool has_room(void)
{
    return settings_sample_stacks() || !headroom_mapping_is_limited() ||
           headroom_can_map(SPARE_BYTES);
}

static void start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (started || !settings_sample() || !recorder_own_track() || !is_wanted())
        return;
    if (!has_room()) {
        note_loss();
        return;
    }
    if (atomic_exchange(&started, true))
        return;
    pthread_once(&once, set_up_process);
    if (has_main_thread_key && thread_id_own() == getpid())
        pthread_setspecific(main_thread_key, &main_thread_key);
    own_thread_start(&sampler);
}

static void stop(void)
{
    /* A fork that bypassed the interpreter has started no sampler in the child. */
    if (!started && settings_sample() && is_wanted())
        note_loss();
    stopping = true;
    if (!started || !wait_for_tick())
        return;
    tick_charge_pending(has_gap ? 0 : clock_ticks() - schedule.last_ticks);
    pthread_mutex_unlock(&tick_lock);
}

/* If the thread does not end in time, later episodes go without samples, and say so. */
static void end_episode(void)
{
    if (started && !own_thread_end(&sampler))
        return;
    tick_release_captures();
    after_fork_in_child();
    counted_calls_are_sampled = false;
    stopping = false;
}

static void begin_episode(void)
{
    if (stopping)
        spool_note(SHORTFALL_SAMPLES_MISSING);
}

static void suspend(void)
{
    own_thread_suspend(&sampler);
}

static void resume(void)
{
    own_thread_resume(&sampler);
}

static void prepare(void)
{
    if (settings_sample_stacks())
        span_native_site = libraries_native_site;
    interpreter.name_captured = capture_name_all;
}

const struct source sampler_source = {{[ON_START] = prepare,
                                       [ON_INTERPRETER_READY] = start,
                                       [ON_JOB_STARTED] = start,
                                       [ON_THREAD_MUTED] = tick_mute_own_thread,
                                       [ON_THREAD_COUNT_BEGIN] = suspend,
                                       [ON_THREAD_COUNT_END] = resume,
                                       [ON_STOP] = stop,
                                       [ON_EPISODE_END] = end_episode,
                                       [ON_EPISODE_BEGIN] = begin_episode}};
