/* This file chooses the hooks, and keeps them in step with pauses. */
#include "pyhooks/hooks.h"

#include "common/array.h"
#include "lib/record/pause.h"
#include "lib/record/tracks/stack_switch.h"
#include "pyhooks/c_calls.h"
#include "pyhooks/call_sites.h"
#include "pyhooks/switching.h"

#include <dlfcn.h>
#include <errno.h>

enum { CALIBRATION_CALLS = 256 };

static const char calibration_source[] = "def callee(): pass\n"
                                         "code = callee.__code__\n"
                                         "def caller():\n"
                                         "    for _ in b' ' * 256: callee()\n";

enum state { HOOKS_UNTRIED, HOOKS_INSTALLED, HOOKS_RESTING, HOOKS_FAILED };
static _Atomic enum state state;
static atomic_bool has_stopped;
/* Unlike Py_AddPendingCall, it does not wait for the main thread. */
static int (*call_on_any_thread)(void *interpreter, int (*function)(void *), void *, int flags);

/* Code that first ran during a pause can only be registered with the GIL. */
static void continue_calls(struct track *track, enum resuming resuming, int64_t since_ticks)
{
    int saved_errno = errno;
    ARRAY(struct place) stack = {0};
    struct place place;
    bool found = !has_stopped && frames_innermost(&place) &&
                 (resuming != RESUMING_AT_ENTRY || frames_caller(&place));
    while (found && ARRAY_PUSH(stack, place))
        found = frames_caller(&place);
    for (uint32_t calls = 0; stack.count > 0;) {
        place = stack.items[--stack.count];
        uint32_t info;
        if (resuming == RESUMING_WITHOUT_GIL) {
            info = code_names_known(place.code);
        } else {
            py_object *globals = CPYTHON_FIELD(py_object *, place.frame, py.layout.frame_globals);
            info = code_names_info(place.code, globals);
        }
        if (!info || (info & CODE_FILTERED))
            continue;
        pause_continue_regions(track, calls++, since_ticks);
        hooks_continue(track, place.code, info, py.layout.minor < 12 ? place.frame : place.code,
                       place.frame, since_ticks);
    }
    call_tree_return(track);
    free(stack.items);
    errno = saved_errno;
}

void hooks_follow_pause(void)
{
    if (state != HOOKS_INSTALLED)
        return;
    if (py.layout.minor >= 12)
        monitoring_hook_listen(!pause_is_on);
    recorder_track_when(RESUMING_WITH_GIL);
}

void hooks_switch_stack(const void *from, const void *to)
{
    if (state != HOOKS_INSTALLED)
        return;
    struct track *track = recorder_current_track;
    if (!track)
        return;
    stack_switch_leave(track, from);
    stack_switch_enter(track, to);
    struct place place;
    if (py.layout.minor < 12)
        trace_hook_set(py.PyGILState_GetThisThreadState(),
                       frames_innermost(&place) && (code_names_known(place.code) & CODE_LINES));
}

/* Calls whose ends will not be seen must not stay on the stack. */
void hooks_set_running(bool running)
{
    has_stopped = !running;
    if (!running)
        spool_note(SHORTFALL_PYTHON_HOOK_TAKEN);
    hooks_switch_stack(NULL, NULL);
}

static int follow_pause_now(void *unused)
{
    (void)unused;
    hooks_follow_pause();
    return 0;
}

bool hooks_call_soon(int (*function)(void *))
{
    if (call_on_any_thread)
        return call_on_any_thread(py.PyInterpreterState_Main(), function, NULL, 0) == 0;
    return py.Py_AddPendingCall(function, NULL) == 0;
}

/* To take the GIL here could deadlock with a lock that the caller holds. */
static void follow_pause_soon(void)
{
    if (py.Py_IsInitialized())
        hooks_call_soon(follow_pause_now);
}

static void calibrate(void *globals)
{
    py_object *caller = cpython_item(globals, "caller");
    if (caller)
        cpython_succeeded(py.PyObject_CallNoArgs(caller));
}

static bool install_for_version(void)
{
    if (py.layout.minor >= 12)
        return monitoring_hook_install();
    return frame_hook_install();
}

bool hooks_install(void)
{
    enum state untried = HOOKS_UNTRIED;
    if (!atomic_compare_exchange_strong(&state, &untried, HOOKS_FAILED))
        return state == HOOKS_INSTALLED;
    int64_t start_ticks = clock_ticks();
    /* One set of calls, made without and with the hook, tells what a call costs here. */
    py_object *globals = cpython_run(calibration_source, "<mpyprof>", CODE_CALIBRATION_MODULE);
    int64_t plain_ticks = recorder_calibrate(calibrate, globals);
    c_calls_start();
    counting_start();
    bool installed = code_names_start() && install_for_version();
    py.PyErr_Clear();
    int64_t hooked_ticks = recorder_calibrate(calibrate, globals);
    py_object *code = cpython_item(globals, "code");
    if (installed && py.known && code && code_names_known(code)) {
        code_names_add(code, CODE_COUNTED | CODE_COUNTED_ALONE);
        int64_t counted_ticks = recorder_calibrate(calibrate, globals);
        if (counted_ticks > plain_ticks)
            spool->counted_call_cost_ticks =
                (double)(counted_ticks - plain_ticks) / CALIBRATION_CALLS;
        switching_calibrate(code, calibrate, globals, CALIBRATION_CALLS, plain_ticks);
    }
    py.Py_DecRef(globals);
    if (hooked_ticks > plain_ticks)
        spool->python_call_cost_ticks = (double)(hooked_ticks - plain_ticks) / CALIBRATION_CALLS;
    spool_add_overhead(start_ticks);
    if (!installed) {
        if (py.known)
            spool_note(SHORTFALL_PYTHON_HOOK_TAKEN);
        return false;
    }
    if (py.known && py.layout.minor >= 12)
        call_on_any_thread =
            (__typeof__(call_on_any_thread))dlsym(RTLD_DEFAULT, "_PyEval_AddPendingCall");
    dlerror();
    interpreter.continue_calls = continue_calls;
    interpreter.follow_pause = follow_pause_soon;
    state = HOOKS_INSTALLED;
    if (pause_is_on)
        hooks_follow_pause();
    return true;
}

static void listen(bool on)
{
    if (py.layout.minor >= 12)
        monitoring_hook_listen(on);
    else
        frame_hook_listen(on);
}

void hooks_rest(void)
{
    if (state != HOOKS_INSTALLED)
        return;
    switching_leave_parent();
    state = HOOKS_RESTING;
    listen(false);
}

void hooks_wake(void)
{
    if (state != HOOKS_RESTING)
        return;
    state = HOOKS_INSTALLED;
    listen(true);
}

void hooks_forget_code(void)
{
    if (state != HOOKS_RESTING)
        return;
    if (!code_names_start())
        state = HOOKS_FAILED;
    if (py.layout.minor >= 12)
        monitoring_hook_restart_events();
}

void hooks_hide_running_libraries(void)
{
    struct place place;
    if (state != HOOKS_INSTALLED || !py.known)
        return;
    for (bool found = frames_innermost(&place); found; found = frames_caller(&place)) {
        if (!call_sites_is_library(place.code))
            continue;
        code_names_info(place.code,
                        CPYTHON_FIELD(py_object *, place.frame, py.layout.frame_globals));
        code_names_add(place.code, CODE_FILTERED | CODE_OURS);
    }
}

void hooks_forget(void)
{
    state = HOOKS_UNTRIED;
    has_stopped = false;
}
