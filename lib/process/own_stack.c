#include "lib/process/own_stack.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

/* The stack is static, since it is needed most when nothing more can be mapped. */
static char stack[1 << 20];
static atomic_flag in_use = ATOMIC_FLAG_INIT;
static ucontext_t caller;
static ucontext_t callee;
static void (*task)(void *);
static void *task_argument;

static void run_task(void)
{
    task(task_argument);
    /* Going back would otherwise undo changes to the signal mask. */
    pthread_sigmask(SIG_SETMASK, NULL, &caller.uc_sigmask);
}

void own_stack_run(void (*run)(void *), void *argument)
{
    if (atomic_flag_test_and_set(&in_use)) {
        run(argument);
        return;
    }
    task = run;
    task_argument = argument;
    getcontext(&callee);
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    char *lowest = stack + -(uintptr_t)stack % page_bytes;
    callee.uc_stack = (stack_t){.ss_sp = lowest, .ss_size = sizeof stack - page_bytes};
    callee.uc_link = &caller;
    makecontext(&callee, run_task, 0);
    mprotect(lowest, page_bytes, PROT_NONE);
    swapcontext(&caller, &callee);
    /* Leak checkers and garbage collectors read all static memory. */
    mprotect(lowest, page_bytes, PROT_READ | PROT_WRITE);
    madvise(lowest, callee.uc_stack.ss_size, MADV_DONTNEED);
    atomic_flag_clear(&in_use);
}

bool own_stack_holds(uintptr_t address)
{
    return address - (uintptr_t)stack < sizeof stack;
}
