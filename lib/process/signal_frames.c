#include "lib/process/signal_frames.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__

/* Frames that have returned stay in unused buffers, so these read memory that has no owner. */
#define READS_WHOLE_STACK __attribute__((no_sanitize("address", "thread")))

extern void *__libc_stack_end; /* NOLINT: the loader's name */

enum {
    /* How far up a frame is sought. Few handlers run with no signal blocked. */
    NEAR_BYTES = 16 << 10,
    FAR_BYTES = 256 << 10,
    SMALLEST_PAGE_BYTES = 4096,
    CONTEXT_ALIGNMENT = 16,
    USER_CODE_SEGMENT = 0x33,
};

/* The kernel reads the new mask before it finds that the request is invalid. */
static bool is_readable(uintptr_t address)
{
    return syscall(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) != 0 && errno == EINVAL;
}

/* The kernel saves the vector registers just above the context, and marks both of their ends. */
READS_WHOLE_STACK static bool is_whole_frame(const ucontext_t *context)
{
    uintptr_t registers = (uintptr_t)context->uc_mcontext.fpregs;
    if (context->uc_link || (uint16_t)context->uc_mcontext.gregs[REG_CSGSFS] != USER_CODE_SEGMENT)
        return false;
    const struct _fpx_sw_bytes *marks =
        (const struct _fpx_sw_bytes *)(registers + sizeof(struct _fpstate)) - 1;
    if (!is_readable((uintptr_t)marks) || marks->magic1 != FP_XSTATE_MAGIC1)
        return false;
    const uint32_t *last_mark = (const uint32_t *)(registers + marks->xstate_size);
    return is_readable((uintptr_t)last_mark) && *last_mark == FP_XSTATE_MAGIC2;
}

/*
 * While a handler runs, more signals are blocked than before it, unless it was installed with
 * SA_NODEFER.
 */
READS_WHOLE_STACK static bool may_be_running(const ucontext_t *context, const sigset_t *mask)
{
    if (mask->__val[0] & ~context->uc_sigmask.__val[0])
        return true;
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && (action.sa_flags & SA_NODEFER))
            return true;
    }
    return false;
}

/*
 * Linux maps nothing just below the first thread's stack, so what lies near its end is part of it.
 */
static bool is_on_first_stack(uintptr_t address)
{
    enum { UNMAPPED_BYTES = 512 << 10 };
    return (uintptr_t)__libc_stack_end - address < UNMAPPED_BYTES;
}

READS_WHOLE_STACK static bool has_frame(const sigset_t *mask)
{
    uintptr_t start = (uintptr_t)__builtin_frame_address(0) & -(uintptr_t)CONTEXT_ALIGNMENT;
    uintptr_t end = start + (mask->__val[0] ? FAR_BYTES : NEAR_BYTES);
    uintptr_t readable_end = start;
    if (is_on_first_stack(start))
        readable_end = (uintptr_t)__libc_stack_end;
    readable_end = (readable_end | (SMALLEST_PAGE_BYTES - 1)) + 1;
    for (uintptr_t address = start; address < end; address += CONTEXT_ALIGNMENT) {
        if (address + sizeof(ucontext_t) > readable_end) {
            if (is_on_first_stack(start) || !is_readable(readable_end))
                return false;
            readable_end += SMALLEST_PAGE_BYTES;
        }
        const ucontext_t *context = (const ucontext_t *)address;
        if ((uintptr_t)context->uc_mcontext.fpregs - address < sizeof *context &&
            is_whole_frame(context) && may_be_running(context, mask))
            return true;
    }
    return false;
}

#else

/*
 * Where the frame's layout is not known, any blocked signal that has a handler may be running it.
 */
static bool has_frame(const sigset_t *mask)
{
    /* Libraries' threads block every signal, and so run no handler. */
    if (sigismember(mask, SIGRTMAX) && sigismember(mask, SIGHUP) && syscall(SYS_gettid) != getpid())
        return false;
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigismember(mask, number) && sigaction(number, NULL, &action) == 0 &&
            action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
            return true;
    }
    return false;
}

#endif

bool signal_frames_in_handler(void)
{
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_ONSTACK))
        return true;
    sigset_t mask;
    return pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0 && has_frame(&mask);
}
