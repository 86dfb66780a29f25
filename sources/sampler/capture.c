#include "sources/sampler/capture.h"

#include "common/thread_id.h"
#include "lib/process/guard.h"
#include "lib/record/budget/unseen_calls.h"
#include "lib/record/budget/windows.h"
#include "lib/record/gil_waits.h"
#include "lib/record/pause.h"
#include "lib/settings/settings.h"
#include "sources/sampler/sample_signal.h"
#include "sources/sampler/team_captures.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

extern void *__libc_stack_end; /* NOLINT */

static pthread_mutex_t naming_lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_handler;

struct spool_frame capture_innermost_call(const struct track *track)
{
    if (!track || track->shared->paused_ticks)
        return (struct spool_frame){0};
    uint32_t depth = atomic_load_explicit(&track->shared->depth, memory_order_acquire);
    return ((const struct spool_frame *)spool_at(track->shared->frames))[depth];
}

static void copy_timed_calls(const struct track *track, struct capture *capture)
{
    uint32_t depth = atomic_load_explicit(&track->shared->depth, memory_order_acquire);
    unseen_calls_find_timed(spool_at(track->shared->frames), depth, &capture->timed);
    capture->timed_node = capture->call.node;
    capture->listening_since_ticks = windows.listening_since_ticks;
}

static void copy_python_stack(struct sampled_thread *thread)
{
    struct capture *capture = thread->capture;
    capture->ticks = clock_ticks();
    capture->probe_ticks = 0;
    capture->python.count = 0;
    capture->python.reads = 0;
    capture->holds_gil = gil_waits_are_for(thread->python_state);
    if (thread->python_state)
        interpreter.read_stack(thread->python_state, &capture->python);
    capture->timed_node = capture->counted_calls = 0;
    if (thread->track && call_tree_lacks_calls) {
        copy_timed_calls(thread->track, capture);
        return;
    }
    if (thread->track)
        capture->counted_calls = counted_calls_find(thread->track, &capture->python);
    if (capture->counted_calls) {
        uint32_t node =
            counted_calls_note_seen(thread->track, capture->counted_calls, capture->ticks);
        if (node)
            capture->call.node = node;
    }
}

static void copy_stacks(struct sampled_thread *thread, uintptr_t stack_end)
{
    copy_python_stack(thread);
    if (settings_sample_stacks())
        stack_copy_take(&thread->capture->native, stack_end, &thread->capture->unwound);
}

static void copy_registers(const ucontext_t *context, struct registers *registers)
{
#if defined(__x86_64__)
    static const int places[REGISTER_COUNT] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                               REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                               REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (int i = 0; i < REGISTER_COUNT; i++)
        registers->values[i] = (uint64_t)context->uc_mcontext.gregs[places[i]];
#else
    for (int i = 0; i < REGISTER_STACK; i++)
        registers->values[i] = context->uc_mcontext.regs[i];
    registers->values[REGISTER_STACK] = context->uc_mcontext.sp;
    registers->values[REGISTER_COUNTER] = context->uc_mcontext.pc;
#endif
    registers->known = UINT64_MAX;
}

/* A thread's descriptor lies at the top of its stack. */
static uintptr_t end_of_stack(uintptr_t stack, uintptr_t thread)
{
    if ((uintptr_t)__libc_stack_end - stack < STACK_COPY_BYTES)
        return (uintptr_t)__libc_stack_end + 64;
    return thread;
}

/* Times a fixed piece of work. Loads and stores suffer most from a busy sibling thread. */
static int64_t probe_core(void)
{
    enum { TRIES = 2, ROUNDS = 600 };
    volatile uint64_t words[8] = {0};
    int64_t least_ticks = INT64_MAX;
    for (int try = 0; try < TRIES; try++) {
        int64_t start_ticks = clock_ticks();
        for (int i = 0; i < ROUNDS; i++) {
            words[0] += words[6], words[1] += words[7], words[2] += words[6];
            words[3] += words[7], words[4] += words[6], words[5] += words[7];
        }
        int64_t ticks = clock_ticks() - start_ticks;
        least_ticks = MIN(ticks, least_ticks);
    }
    return least_ticks;
}

static void answer(struct sampled_thread *thread, const ucontext_t *context)
{
    struct spool_frame call = capture_innermost_call(thread->track);
    /* A request that is turned down has used up its signal, and has to be made anew. */
    bool declined = pause_is_on || (call.function & FRAME_COMMUNICATION);
    struct registers interrupted;
    copy_registers(context, &interrupted);
    if (!declined)
        team_captures_take(thread, &interrupted, kernel_time_follows_call(context));
    enum capture_state wanted = CAPTURE_WANTED;
    enum capture_state next = declined ? CAPTURE_IDLE : CAPTURE_UNDER_WAY;
    if (!atomic_compare_exchange_strong(&thread->state, &wanted, next) || declined)
        return;
    struct registers *registers = &thread->capture->native.registers;
    thread->capture->call = call;
    thread->capture->times = kernel_time_read(thread->thread_id);
    thread->capture->may_have_faulted = !kernel_time_follows_call(context);
    *registers = interrupted;
    copy_stacks(thread, end_of_stack(registers->values[REGISTER_STACK], (uintptr_t)pthread_self()));
    thread->capture->probe_ticks = probe_core();
    interpreter.unnamed_captures++;
    thread->state = CAPTURE_TAKEN;
    spool->overhead_ticks += clock_ticks() - thread->capture->ticks;
}

static void on_signal(const ucontext_t *context)
{
    GUARD_SCOPE();
    int thread_id = thread_id_own();
    for (int i = 0; i < sampled_thread_count; i++)
        if (sampled_threads[i].thread_id == thread_id)
            answer(&sampled_threads[i], context);
}

bool capture_prepare(void)
{
    /* Python ignores some signals as it starts, and the handler's mask has to follow that. */
    bool waits = !has_handler && interpreter.is_starting && interpreter.is_starting();
    has_handler = sample_signal_is_safe() && !waits && sample_signal_claim(on_signal);
    return has_handler || (waits && sample_signal_is_safe());
}

static bool has_capture(struct sampled_thread *thread)
{
    if (!thread->capture) {
        size_t size_bytes =
            settings_sample_stacks() ? sizeof(struct capture) : offsetof(struct capture, unwound);
        void *memory = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory != MAP_FAILED)
            thread->capture = memory;
    }
    return thread->capture;
}

/*
 * This is a bare system call, since before glibc 2.34 timer_create is in librt, which the program
 * may not load.
 */
static void make_timer(struct sampled_thread *thread)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = SAMPLE_SIGNAL,
                             ._sigev_un._tid = thread->thread_id};
    thread->has_timer =
        syscall(SYS_timer_create, sampled_threads_clock(thread), &event, &thread->timer) == 0;
}

void capture_disarm(const struct sampled_thread *thread)
{
    if (thread->has_timer)
        syscall(SYS_timer_settime, thread->timer, 0, &(struct itimerspec){0}, NULL);
}

bool capture_signal_after(struct sampled_thread *thread, int64_t processor_ns)
{
    if (has_handler && !thread->has_timer)
        make_timer(thread);
    /* The timer fires once. */
    struct itimerspec delay = {.it_value = {processor_ns / 1000000000, processor_ns % 1000000000}};
    return has_handler && thread->has_timer &&
           syscall(SYS_timer_settime, thread->timer, 0, &delay, NULL) == 0;
}

bool capture_request(struct sampled_thread *thread, uint64_t blocked_signals)
{
    /* A signal that stayed pending could be taken by sigwait, or end a ppoll. */
    if (!has_handler || (blocked_signals >> (SAMPLE_SIGNAL - 1) & 1) || !has_capture(thread)) {
        capture_disarm(thread);
        return false;
    }
    enum capture_state idle = CAPTURE_IDLE;
    atomic_compare_exchange_strong(&thread->state, &idle, CAPTURE_WANTED);
    kernel_time_restart(&thread->kernel, kernel_time_read(thread->thread_id));
    return capture_signal_after(thread, 1);
}

/* Returns false if the request is being answered, or has been. */
static bool cancel_request(struct sampled_thread *thread)
{
    enum capture_state state = CAPTURE_WANTED;
    return atomic_compare_exchange_strong(&thread->state, &state, CAPTURE_IDLE) ||
           state == CAPTURE_IDLE;
}

enum sample_state capture_blocked(struct sampled_thread *thread)
{
    if (!has_capture(thread) || !cancel_request(thread))
        return SAMPLE_RUNNING;
    capture_disarm(thread);
    struct capture *capture = thread->capture;
    enum sample_state state = sampled_threads_read_registers(thread, &capture->native.registers);
    if (state == SAMPLE_RUNNING)
        return state;
    uintptr_t stack = capture->native.registers.values[REGISTER_STACK];
    capture->call = capture_innermost_call(thread->track);
    copy_stacks(thread, end_of_stack(stack, thread->descriptor));
    pthread_mutex_lock(&naming_lock);
    if (capture->python.count)
        interpreter.name_stack(&capture->python);
    pthread_mutex_unlock(&naming_lock);
    return state;
}

bool capture_python_only(struct sampled_thread *thread)
{
    if (!has_capture(thread) || !cancel_request(thread))
        return false;
    struct capture *capture = thread->capture;
    capture->call = capture_innermost_call(thread->track);
    capture->native.registers.values[REGISTER_COUNTER] = 0;
    /* The thread runs on, and must not free the code that is found until that is named. */
    pthread_mutex_lock(&naming_lock);
    interpreter.unnamed_captures++;
    copy_python_stack(thread);
    if (capture->python.count)
        interpreter.name_stack(&capture->python);
    interpreter.unnamed_captures--;
    pthread_mutex_unlock(&naming_lock);
    return !pause_is_on;
}

void capture_release(struct sampled_thread *thread)
{
    if (thread->has_timer)
        syscall(SYS_timer_delete, thread->timer);
    thread->has_timer = false;
}

void capture_name_all(void)
{
    GUARD_SCOPE();
    pthread_mutex_lock(&naming_lock);
    for (struct sampled_thread *thread = sampled_threads;
         thread < sampled_threads + sampled_thread_count; thread++) {
        if (thread->state != CAPTURE_TAKEN)
            continue;
        if (thread->capture->python.count)
            interpreter.name_stack(&thread->capture->python);
        thread->state = CAPTURE_NAMED;
        interpreter.unnamed_captures--;
    }
    team_captures_name_all();
    pthread_mutex_unlock(&naming_lock);
}

bool capture_discard(struct sampled_thread *thread)
{
    if (cancel_request(thread))
        return true;
    capture_name_all();
    if (thread->state != CAPTURE_NAMED)
        return false;
    thread->state = CAPTURE_IDLE;
    return true;
}

void capture_leave_parent(void)
{
    naming_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    interpreter.unnamed_captures = 0;
    team_captures_leave_parent();
}
