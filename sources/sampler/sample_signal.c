#include "sources/sampler/sample_signal.h"

#include "lib/process/signal_frames.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

/* This is the kernel's own form of an action, since libc's sigaction refuses this signal. */
struct kernel_action {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

static void (*libc_handler)(int, siginfo_t *, void *);
static void (*timer_handler)(const ucontext_t *);

/* Older kernels send a timer's signal at once, even to a thread that is about to block. */
bool sample_signal_is_safe(void)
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

static void on_signal(int number, siginfo_t *info, void *context)
{
    if (info->si_code == SI_TIMER)
        timer_handler(context);
    else
        libc_handler(number, info, context);
    signal_frames_mark_ended(context);
}

/* An ignored signal is dropped unless it is blocked: then it would wake another thread. */
static uint64_t signals_to_block(void)
{
    uint64_t mask = 0;
    struct sigaction action;
    for (int number = 1; number < NSIG; number++)
        if (number != SIGCHLD && number != SIGWINCH && number != SIGCONT && number != SIGURG &&
            sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            mask |= UINT64_C(1) << (number - 1);
    return mask;
}

static bool exchange_action(const struct kernel_action *next, struct kernel_action *present)
{
    return syscall(SYS_rt_sigaction, SAMPLE_SIGNAL, next, present, sizeof next->mask) == 0;
}

/* libc has installed its handler by the time that a second thread runs, and does so only once. */
bool sample_signal_claim(void (*handler)(const ucontext_t *))
{
    struct kernel_action action;
    if (!exchange_action(NULL, &action))
        return false;
    if (libc_handler || !(action.flags & SA_SIGINFO))
        return action.handler == on_signal;
    libc_handler = action.handler;
    timer_handler = handler;
    action.handler = on_signal;
    action.flags |= SA_RESTART | SA_ONSTACK;
    action.mask = signals_to_block();
    return exchange_action(&action, NULL);
}
