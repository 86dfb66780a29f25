#include "pyhooks/crashes.h"

#include "lib/loader/own_heap.h"
#include "lib/process/guard.h"
#include "lib/record/endings.h"
#include "lib/record/recorder_locks.h"
#include "pyhooks/call_sites.h"
#include "pyhooks/frames.h"

#include <signal.h>

/* A crash may have damaged the frames, so the search has a limit. */
enum { MOST_FRAMES = 1000 };

static const py_object *task_code;

/*
 * The search stops at the child's `run`, since a forked child's frames beyond that are its
 * parent's.
 */
static uint32_t own_site_within_task(void)
{
    struct place place;
    bool found = frames_innermost(&place);
    for (int depth = 0; found && depth < MOST_FRAMES; depth++) {
        if (!call_sites_is_library(place.code))
            return call_sites_line(place.code, frames_line(place.code, place.offset));
        found = place.code != task_code && frames_caller(&place);
    }
    return 0;
}

/* Another handler, such as faulthandler's, may pass the signal on from its own small stack. */
static bool is_on_alternate_stack(void)
{
    stack_t stack;
    return sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_ONSTACK);
}

static void note_line(int number)
{
    bool interrupts_recorder = guard.in_recorder;
    GUARD_SCOPE();
    if (interrupts_recorder || is_on_alternate_stack() || !recorder_locks_try())
        return;
    endings_note_fatal_site(own_site_within_task(), number);
    recorder_locks_release();
}

static bool is_handled_by(int number, void (*handler)(int))
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == handler;
}

/* The signal is blocked until this returns, so the process dies in the code that crashed. */
static void on_crash(int number)
{
    note_line(number);
    /* A later handler that calls this one, as its predecessor, expects the default too. */
    signal(number, SIG_DFL);
    raise(number);
}

void crashes_catch(const py_object *run_code)
{
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    task_code = run_code;
    own_heap_install();
    struct sigaction action = {.sa_handler = on_crash};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (is_handled_by(numbers[i], SIG_DFL))
            sigaction(numbers[i], &action, NULL);
}
