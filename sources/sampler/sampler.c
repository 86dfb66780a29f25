/*
 * This file is the sampler, a thread that looks at every other thread at each tick. A blocked
 * thread's time is charged to where it is blocked. A running thread's time stays pending until its
 * next stack capture, and is charged to that. Time in communication is known exactly, so only its
 * line is sampled. Unless stacks are asked for, it keeps to Python's threads and to the program's
 * lines.
 */
#include "common/safe_read.h"
#include "common/thread_id.h"
#include "lib/loader/own_heap.h"
#include "lib/process/headroom.h"
#include "lib/process/own_thread.h"
#include "lib/record/budget/counted_calls.h"
#include "lib/record/budget/windows.h"
#include "lib/record/episode.h"
#include "lib/record/gil_waits.h"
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
#include "sources/sampler/thread_runtimes.h"
#include "sources/sampler/time_series.h"
#include "sources/sampler/unseen_samples.h"

#include <pthread.h>
#include <sys/param.h>
#include <sys/prctl.h>

enum { MOST_MUTED = 64, TICK_TIMEOUT_S = 2, LONGEST_PENDING_NS = 200000000 };
/*
 * Where only lines are sampled, a long run needs fewer samples a second, and ticks get a share of
 * one core.
 */
enum { ENOUGH_TICKS = 300, LONGEST_PERIOD_NS = 50000000, TICK_COSTS_IN_A_PERIOD = 100 };
/* A deep stack is read in many system calls, and each puts the next tick off by this much. */
enum { NS_FOR_A_READ = 200000, FREE_READS = 128 };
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
static bool has_signal;
/*
 * The schedule outlasts a thread, so that a program that forks more often than we tick is still
 * sampled.
 */
static struct schedule {
    int64_t due_ns; /* 0 until this process has begun to sample */
    int64_t last_ticks;
    int64_t began_ns;
    int64_t tick_cost_ns;
    int64_t deep_reads; /* of the captures of running threads that this tick has collected */
} schedule;
static _Atomic int muted[MOST_MUTED];
static _Atomic unsigned muted_count;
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

static void set_python_state(int thread_id, uintptr_t descriptor, uintptr_t state)
{
    for (struct sampled_thread *thread = sampled_threads;
         thread < sampled_threads + sampled_thread_count; thread++) {
        if (thread->thread_id != thread_id)
            continue;
        /* A capture from before Python knew of the thread lacks its Python frames. */
        if (!thread->descriptor)
            capture_discard(thread);
        thread->descriptor = descriptor;
        thread->found_state = state;
    }
}

static void find_python_states(void)
{
    for (int i = 0; i < sampled_thread_count; i++)
        sampled_threads[i].found_state = 0;
    if (interpreter.list_threads)
        interpreter.list_threads(set_python_state);
    for (int i = 0; i < sampled_thread_count; i++)
        sampled_threads[i].python_state = sampled_threads[i].found_state;
}

static void charge(const struct sampled_thread *thread, enum sample_state state, int64_t end_ticks,
                   int64_t ticks)
{
    struct spool_node *node = spool_at(thread->capture->call.node);
    if (thread->capture->counted_calls && (node->flags & NODE_COUNTED))
        node->bytes += ticks;
    line_samples_charge(thread, state, end_ticks, ticks);
    native_threads_charge(thread, state, end_ticks, ticks);
}

static void charge_as_running(struct sampled_thread *thread, int64_t end_ticks)
{
    if (thread->capture->timed_node && thread->track)
        unseen_samples_place(thread, end_ticks, false);
    bool in_kernel = kernel_time_takes_sample(&thread->kernel, thread->capture->times);
    charge(thread, in_kernel ? SAMPLE_IN_KERNEL : SAMPLE_RUNNING, end_ticks, thread->pending_ticks);
}

static void collect_capture(struct sampled_thread *thread)
{
    if (thread->state == CAPTURE_TAKEN)
        capture_name_all();
    if (thread->state != CAPTURE_NAMED)
        return;
    if (thread->capture->python.reads > FREE_READS)
        schedule.deep_reads += (int64_t)thread->capture->python.reads - FREE_READS;
    charge_as_running(thread, thread->capture->ticks);
    if (settings_sample_stacks()) {
        uint32_t path = sample_tree_find(thread, false);
        sample_tree_charge(path, thread->capture->ticks, thread->pending_ticks, true, thread->cut);
    }
    thread->pending_ticks = 0;
    thread->state = CAPTURE_IDLE;
}

static void charge_as_unsampled(struct sampled_thread *thread, int64_t now_ticks)
{
    if (thread->pending_ticks && settings_sample_stacks())
        sample_tree_charge(sample_tree_find_unsampled(thread), now_ticks, thread->pending_ticks,
                           false, false);
    thread->pending_ticks = 0;
}

static void end_thread(struct sampled_thread *thread, int64_t now_ticks)
{
    collect_capture(thread);
    charge_as_unsampled(thread, now_ticks);
    capture_release(thread);
    sampled_threads_remove(thread);
}

static int64_t processor_ns(const struct sampled_thread *thread)
{
    struct timespec used;
    if (clock_gettime(sampled_threads_clock(thread), &used) != 0)
        return -1;
    return used.tv_sec * INT64_C(1000000000) + used.tv_nsec;
}

static bool is_muted(const struct sampled_thread *thread)
{
    for (unsigned i = 0; i < muted_count && i < MOST_MUTED; i++)
        if (muted[i] == thread->thread_id)
            return true;
    return tracks_is_left_out(thread->thread_id);
}

/* A pool's workers are blocked whenever they have nothing to do, and that is nobody's time. */
static bool look_at_blocked(struct sampled_thread *thread)
{
    thread->idle = !thread->python_state && !thread->track;
    if (thread->idle)
        return true;
    enum sample_state state = capture_blocked(thread);
    if (state == SAMPLE_RUNNING || processor_ns(thread) != thread->processor_ns || pause_is_on)
        return false;
    thread->idle = !thread->capture->python.count && !thread->track;
    thread->blocked = thread->idle ? SAMPLE_RUNNING : state;
    thread->blocked_path = 0;
    if (thread->blocked && settings_sample_stacks())
        thread->blocked_path = sample_tree_find(thread, true);
    return true;
}

static void note_activity(const struct sampled_thread *thread, bool is_active, int64_t ticks)
{
    if (!thread->track)
        return;
    if (is_active)
        thread->track->shared->active_ticks += ticks;
    else
        thread->track->shared->inactive_ticks += ticks;
}

static void charge_as_blocked(struct sampled_thread *thread, int64_t now_ticks, int64_t ticks,
                              bool has_run)
{
    if (!thread->blocked)
        return;
    /* Another thread may have come to wait since the capture was taken. */
    thread->capture->holds_gil = gil_waits_are_for(thread->python_state);
    note_activity(thread, thread->capture->holds_gil, ticks);
    if (thread->capture->timed_node && thread->track)
        unseen_samples_place(thread, now_ticks, !has_run);
    else if (thread->capture->counted_calls && thread->track)
        counted_calls_note_seen(thread->track, thread->capture->counted_calls, now_ticks);
    charge(thread, thread->blocked, now_ticks, ticks);
    sample_tree_charge(thread->blocked_path, now_ticks, ticks, true, thread->cut);
}

static bool communicates(struct spool_frame call)
{
    return call.function & FRAME_COMMUNICATION;
}

/* The wait's time is known exactly, and lies beneath the innermost timed call. */
static void look_at_gil_wait(struct sampled_thread *thread, int64_t now_ticks, int64_t ticks)
{
    if (!capture_python_only(thread))
        return;
    thread->capture->call = capture_innermost_call(thread->track);
    line_samples_charge(thread, SAMPLE_AWAITING_GIL, now_ticks, ticks);
}

static void look_at_running(struct sampled_thread *thread, uint64_t blocked_signals,
                            int64_t now_ticks)
{
    /* libc blocks every signal for moments, as it starts a thread or a process. */
    if (capture_request(thread, blocked_signals) ||
        (has_signal && thread->pending_ticks <= clock_ticks_in(LONGEST_PENDING_NS)))
        return;
    if (capture_python_only(thread) && !communicates(thread->capture->call)) {
        thread->capture->times = kernel_time_read(thread->thread_id);
        thread->capture->may_have_faulted = false;
        charge_as_running(thread, now_ticks);
        if (settings_sample_stacks())
            sample_tree_charge(sample_tree_find_python_only(thread), now_ticks,
                               thread->pending_ticks, true, false);
        thread->pending_ticks = 0;
    } else if (!thread->capture) {
        charge_as_unsampled(thread, now_ticks);
    }
}

/* Returns false if the thread has ended. */
static bool look_at(struct sampled_thread *thread, int64_t now_ticks, int64_t ticks)
{
    collect_capture(thread);
    int64_t used_ns = processor_ns(thread);
    bool has_run = used_ns != thread->processor_ns;
    if (used_ns >= 0 && !is_muted(thread))
        native_threads_look(thread, used_ns, now_ticks, ticks);
    if (used_ns < 0 || is_muted(thread) || !(thread->python_state || settings_sample_stacks()))
        return used_ns >= 0;
    if (!has_run && (thread->idle || thread->blocked)) {
        charge_as_blocked(thread, now_ticks, ticks, false);
        return true;
    }
    memory_hooks.note_run(thread->thread_id);
    thread->processor_ns = used_ns;
    thread->blocked = SAMPLE_RUNNING;
    thread->idle = false;
    thread->track = tracks_of_thread(thread->thread_id);
    if (communicates(capture_innermost_call(thread->track))) {
        if (capture_python_only(thread) && communicates(thread->capture->call))
            line_samples_charge(thread, SAMPLE_COMMUNICATING, now_ticks, ticks);
        return true;
    }
    if (gil_waits_include(thread->track)) {
        look_at_gil_wait(thread, now_ticks, ticks);
        return true;
    }
    struct thread_status status = sampled_threads_status(thread);
    if (status.ended)
        return false;
    if (!status.running && look_at_blocked(thread)) {
        charge_as_blocked(thread, now_ticks, ticks, true);
        return true;
    }
    note_activity(thread, true, ticks);
    thread->pending_ticks += ticks;
    look_at_running(thread, status.blocked_signals, now_ticks);
    return true;
}

/* Returns false once no other thread is left, since the process would otherwise never end. */
static bool tick(int64_t now_ticks, int64_t ticks)
{
    if (libraries_refresh()) {
        unwinder_forget();
        sample_tree_forget_addresses();
        line_samples_forget_addresses();
        thread_runtimes_refresh();
    }
    has_signal = capture_prepare();
    /* Lines alone can do without the signal. */
    if (!has_signal && settings_sample_stacks())
        spool_note(SHORTFALL_SAMPLING_FAILED);
    sampled_threads_refresh();
    find_python_states();
    bool any = false;
    for (struct sampled_thread *thread = sampled_threads;
         thread < sampled_threads + sampled_thread_count; thread++) {
        if (!thread->thread_id)
            continue;
        if (!has_signal)
            capture_disarm(thread);
        bool alive;
        if (pause_is_on)
            alive = !sampled_threads_status(thread).ended;
        else
            alive = look_at(thread, now_ticks, ticks);
        if (!alive)
            end_thread(thread, now_ticks);
        any |= alive;
    }
    time_series_watch(now_ticks);
    memory_hooks.read(pause_is_on ? (struct origin){0} : line_samples_running, 0);
    return any || sampled_threads_find_any();
}

/* Returns the shortest period that a tick's cost and the run's age allow. */
static int64_t wanted_period_ns(int64_t now_ns)
{
    int64_t period_ns = schedule.deep_reads * NS_FOR_A_READ;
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
static void schedule_next_tick(void)
{
    int64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
    int64_t now_unix_ns = clock_system_ns(CLOCK_REALTIME);
    int64_t wanted_ns = wanted_period_ns(now_ns);
    int64_t period_ns = 1000000000 / settings.sample_rate;
    while (period_ns * 3 / 2 < wanted_ns)
        period_ns *= 2;
    schedule.deep_reads = 0;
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
    schedule_next_tick();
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
        goes_on = !stopping && tick(now_ticks, now_ticks - schedule.last_ticks);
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
        schedule_next_tick();
        if (goes_on && !stays)
            return true;
    }
    for (int i = 0; i < sampled_thread_count; i++)
        if (sampled_threads[i].thread_id)
            capture_release(&sampled_threads[i]);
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
    for (struct sampled_thread *thread = sampled_threads;
         thread < sampled_threads + sampled_thread_count; thread++) {
        if (!thread->thread_id)
            continue;
        collect_capture(thread);
        charge_as_unsampled(thread, clock_ticks());
    }
    pthread_mutex_unlock(&tick_lock);
}

/* If the thread does not end in time, later episodes go without samples, and say so. */
static void end_episode(void)
{
    if (started && !own_thread_end(&sampler))
        return;
    for (int i = 0; i < sampled_thread_count; i++)
        if (sampled_threads[i].thread_id)
            capture_release(&sampled_threads[i]);
    after_fork_in_child();
    counted_calls_are_sampled = false;
    stopping = false;
}

static void begin_episode(void)
{
    if (stopping)
        spool_note(SHORTFALL_SAMPLES_MISSING);
}

static void mute(void)
{
    muted[muted_count++ % MOST_MUTED] = thread_id_own();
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
                                       [ON_THREAD_MUTED] = mute,
                                       [ON_THREAD_COUNT_BEGIN] = suspend,
                                       [ON_THREAD_COUNT_END] = resume,
                                       [ON_STOP] = stop,
                                       [ON_EPISODE_END] = end_episode,
                                       [ON_EPISODE_BEGIN] = begin_episode}};
