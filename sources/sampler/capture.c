#include "sources/sampler/capture.h"

#include "lib/process/guard.h"
#include "lib/record/call_tree.h"
#include "lib/record/pause.h"
#include "lib/settings/settings.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

/* It is ignored by default, so one that is pending at an exec, or when a handler is reset, is
 * harmless. */
enum { SAMPLE_SIGNAL = SIGURG };

extern void *__libc_stack_end; /* NOLINT */

static pthread_mutex_t naming_lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_handler;

struct spool_frame capture_innermost_call(const struct lane *lane)
{
    if (!lane || lane->shared->paused_ticks)
        return (struct spool_frame){0};
    uint32_t depth = atomic_load_explicit(&lane->shared->depth, memory_order_acquire);
    return ((const struct spool_frame *)spool_at(lane->shared->frames))[depth];
}

static void copy_stacks(struct watch *watch, uintptr_t stack_end)
{
    struct capture *capture = watch->capture;
    capture->ticks = clock_ticks();
    capture->python.count = 0;
    if (watch->python_state)
        interpreter.read_stack(watch->python_state, &capture->python);
    stack_copy_take(&capture->native, stack_end, &capture->unwound);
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
    return (uintptr_t)__libc_stack_end - stack < STACK_COPY_BYTES ? (uintptr_t)__libc_stack_end + 64
                                                                  : thread;
}

static void answer(struct watch *watch, const ucontext_t *context)
{
    struct spool_frame call = capture_innermost_call(watch->lane);
    /* A request that is turned down has used up its signal, and has to be made anew. */
    bool declined = pause_is_on || (call.function & FRAME_COMMUNICATION);
    enum capture_state wanted = CAPTURE_WANTED, next = declined ? CAPTURE_IDLE : CAPTURE_UNDER_WAY;
    if (!atomic_compare_exchange_strong(&watch->state, &wanted, next) || declined)
        return;
    struct registers *registers = &watch->capture->native.registers;
    watch->capture->call = call;
    copy_registers(context, registers);
    copy_stacks(watch, end_of_stack(registers->values[REGISTER_STACK], (uintptr_t)pthread_self()));
    interpreter.unnamed_captures++;
    watch->state = CAPTURE_TAKEN;
    spool->upkeep_ticks += clock_ticks() - watch->capture->ticks;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    GUARD_SCOPE();
    int thread_id = gettid();
    for (int i = 0; i < watch_count; i++)
        if (watches[i].thread_id == thread_id)
            answer(&watches[i], context);
}

static bool install_handler(void)
{
    struct sigaction action,
        ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&ours.sa_mask);
    /* An ignored signal is dropped unless it is blocked: then it would wake another thread. */
    for (int number = 1; number < NSIG; number++)
        if (number == SIGCHLD || number == SIGWINCH || number == SIGCONT ||
            (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN))
            sigdelset(&ours.sa_mask, number);
    return sigaction(SAMPLE_SIGNAL, &ours, NULL) == 0;
}

bool capture_prepare(void)
{
    struct sigaction present;
    sigaction(SAMPLE_SIGNAL, NULL, &present);
    /* Python notes the handlers as it starts, and could not put one of ours back. */
    bool is_free =
        present.sa_handler == SIG_DFL && !(interpreter.is_starting && interpreter.is_starting());
    has_handler = present.sa_sigaction == on_signal || (is_free && install_handler());
    return has_handler || present.sa_handler == SIG_DFL;
}

static bool has_capture(struct watch *watch)
{
    if (!watch->capture) {
        void *memory = mmap(NULL, sizeof *watch->capture, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        watch->capture = memory == MAP_FAILED ? NULL : memory;
    }
    return watch->capture;
}

/* Older kernels send a timer's signal at once, even to a thread that is about to block. */
static bool timers_wait_for_return(void)
{
    static int answer = -1;
    struct utsname system;
    if (answer < 0 && uname(&system) == 0) {
        char *rest;
        long version = 100 * strtol(system.release, &rest, 10);
        version += strtol(rest + 1, NULL, 10);
        answer = version >= (strcmp(system.machine, "x86_64") == 0 ? 510 : 516);
    }
    return answer > 0;
}

/*
 * A clock that runs only while the thread is in the program's own code. Its signal can still,
 * rarely, meet the start of a system call, so it serves only where timers are worse.
 */
static int open_event(const struct watch *watch)
{
    struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof clock,
                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                    .sample_period = (uint64_t)(500000000 / settings.sample_rate),
                                    .disabled = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
    int file =
        (int)syscall(SYS_perf_event_open, &clock, watch->thread_id, -1, -1, PERF_FLAG_FD_CLOEXEC);
    struct f_owner_ex owner = {F_OWNER_TID, watch->thread_id};
    if (file >= 0 &&
        (fcntl(file, F_SETOWN_EX, &owner) != 0 || fcntl(file, F_SETSIG, SAMPLE_SIGNAL) != 0 ||
         fcntl(file, F_SETFL, O_ASYNC) != 0)) {
        close(file);
        return -1;
    }
    return file;
}

static void make_triggers(struct watch *watch)
{
    if (!timers_wait_for_return())
        watch->event_file = open_event(watch);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = SAMPLE_SIGNAL,
                             ._sigev_un._tid = watch->thread_id};
    if (watch->event_file < 0)
        watch->has_timer = timer_create(watches_clock(watch), &event, &watch->timer) == 0;
}

/* A timer that was left set would fire when the thread next runs, whoever has the signal by then.
 */
static void disarm(const struct watch *watch)
{
    if (watch->has_timer)
        timer_settime(watch->timer, 0, &(struct itimerspec){0}, NULL);
}

bool capture_request(struct watch *watch, uint64_t blocked_signals)
{
    /* A signal that stayed pending could be taken by sigwait, or end a ppoll. */
    if (!has_handler || (blocked_signals >> (SAMPLE_SIGNAL - 1) & 1) || !has_capture(watch)) {
        disarm(watch);
        return false;
    }
    if (!watch->has_timer && watch->event_file < 0)
        make_triggers(watch);
    enum capture_state idle = CAPTURE_IDLE;
    atomic_compare_exchange_strong(&watch->state, &idle, CAPTURE_WANTED);
    /* Each fires once. */
    if (watch->has_timer)
        timer_settime(watch->timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    if (watch->event_file >= 0 && idle == CAPTURE_IDLE)
        ioctl(watch->event_file, PERF_EVENT_IOC_REFRESH, 1);
    return watch->has_timer || watch->event_file >= 0;
}

/* False if the request is being answered, or has been. */
static bool cancel_request(struct watch *watch)
{
    enum capture_state state = CAPTURE_WANTED;
    return atomic_compare_exchange_strong(&watch->state, &state, CAPTURE_IDLE) ||
           state == CAPTURE_IDLE;
}

bool capture_blocked(struct watch *watch)
{
    if (!has_capture(watch) || !cancel_request(watch))
        return false;
    disarm(watch);
    struct capture *capture = watch->capture;
    bool blocked = watches_read_registers(watch, &capture->native.registers);
    if (blocked) {
        uintptr_t stack = capture->native.registers.values[REGISTER_STACK];
        capture->call = capture_innermost_call(watch->lane);
        copy_stacks(watch, end_of_stack(stack, watch->descriptor));
        pthread_mutex_lock(&naming_lock);
        if (capture->python.count)
            interpreter.name_stack(&capture->python);
        pthread_mutex_unlock(&naming_lock);
    }
    return blocked;
}

void capture_release(struct watch *watch)
{
    if (watch->has_timer)
        timer_delete(watch->timer);
    if (watch->event_file >= 0)
        close(watch->event_file);
    watch->has_timer = false;
    watch->event_file = -1;
}

void capture_name_all(void)
{
    GUARD_SCOPE();
    pthread_mutex_lock(&naming_lock);
    for (struct watch *watch = watches; watch < watches + watch_count; watch++) {
        if (watch->state != CAPTURE_TAKEN)
            continue;
        if (watch->capture->python.count)
            interpreter.name_stack(&watch->capture->python);
        watch->state = CAPTURE_NAMED;
        interpreter.unnamed_captures--;
    }
    pthread_mutex_unlock(&naming_lock);
}

void capture_leave_parent(void)
{
    naming_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    interpreter.unnamed_captures = 0;
}
