#include "sources/sampler/tick.h"

#include "common/thread_id.h"
#include "lib/record/budget/counted_calls.h"
#include "lib/record/gil_waits.h"
#include "lib/record/memory_hooks.h"
#include "lib/record/pause.h"
#include "lib/settings/settings.h"
#include "sources/sampler/capture.h"
#include "sources/sampler/libraries.h"
#include "sources/sampler/line_samples.h"
#include "sources/sampler/native_threads.h"
#include "sources/sampler/sample_tree.h"
#include "sources/sampler/thread_runtimes.h"
#include "sources/sampler/time_series.h"
#include "sources/sampler/unseen_samples.h"

enum { MOST_MUTED = 64, LONGEST_PENDING_NS = 200000000 };
/* At the end, a gap as short as the usual one between ticks is not worth a row of its own. */
enum { LONGEST_DROPPED_NS = 20000000 };
/* A stack that takes more system calls than this to read counts as deep. */
enum { FREE_READS = 128 };

static bool has_signal;
static int64_t deep_reads;
static _Atomic int muted[MOST_MUTED];
static _Atomic unsigned muted_count;

static void set_python_state(int thread_id, uintptr_t descriptor, uintptr_t state)
{
    for (struct sampled_thread *thread = sampled_threads;
         thread < sampled_threads + sampled_thread_count; thread++) {
        if (thread->thread_id != thread_id)
            continue;
        /* A capture from before Python knew of the thread lacks its Python frames. */
        if (!thread->descriptor && !capture_discard(thread))
            continue;
        thread->descriptor = descriptor;
        thread->found_state = state;
    }
}

static void find_python_states(void)
{
    for (int i = 0; i < sampled_thread_count; i++) {
        enum capture_state state = sampled_threads[i].state;
        sampled_threads[i].had_capture = state == CAPTURE_TAKEN || state == CAPTURE_NAMED;
        sampled_threads[i].found_state = 0;
    }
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
        deep_reads += (int64_t)thread->capture->python.reads - FREE_READS;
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
    /* A new thread may have begun to run Python since Python's threads were listed. */
    if (thread->descriptor || thread->had_capture)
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

struct tick_outcome tick_look_at_threads(int64_t now_ticks, int64_t ticks)
{
    deep_reads = 0;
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
    return (struct tick_outcome){any || sampled_threads_find_any(), deep_reads};
}

void tick_charge_pending(int64_t ticks)
{
    bool is_long_gap = !pause_is_on && ticks > clock_ticks_in(LONGEST_DROPPED_NS);
    for (struct sampled_thread *thread = sampled_threads;
         thread < sampled_threads + sampled_thread_count; thread++) {
        if (!thread->thread_id)
            continue;
        collect_capture(thread);
        if (is_long_gap && !thread->idle && !is_muted(thread) && processor_ns(thread) >= 0)
            thread->pending_ticks += ticks;
        charge_as_unsampled(thread, clock_ticks());
    }
}

void tick_release_captures(void)
{
    for (int i = 0; i < sampled_thread_count; i++)
        if (sampled_threads[i].thread_id)
            capture_release(&sampled_threads[i]);
}

void tick_mute_own_thread(void)
{
    muted[muted_count++ % MOST_MUTED] = thread_id_own();
}
