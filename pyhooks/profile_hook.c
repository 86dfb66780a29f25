/*
 * This file has the profile and trace functions of 3.9 to 3.11. Each is taken only while no other
 * tool has it.
 */
#include "lib/record/tracks/line_times.h"
#include "pyhooks/c_calls.h"
#include "pyhooks/frames.h"
#include "pyhooks/hooks.h"

/* The frame keeps the code alive. */
ALWAYS_INLINE py_object *code_of(py_object *frame)
{
    void *data = frame;
    if (py.layout.minor == 11)
        data = CPYTHON_MEMBER(void *, frame, PY_FRAME_DATA);
    return CPYTHON_FIELD(py_object *, data, py.layout.frame_code);
}

int c_call_hook(py_object *self, py_object *frame, int event, py_object *argument)
{
    (void)self;
    if (event == PY_TRACE_C_CALL)
        c_calls_enter(code_of(frame), argument);
    else if (event == PY_TRACE_C_RETURN || event == PY_TRACE_C_EXCEPTION)
        c_calls_exit(code_of(frame), argument);
    return 0;
}

static int on_any_event(py_object *self, py_object *frame, int event, py_object *argument)
{
    if (event == PY_TRACE_CALL)
        hooks_enter(code_of(frame), false);
    else if (event == PY_TRACE_RETURN)
        hooks_exit(code_of(frame), argument);
    else if (c_calls_are_on)
        c_call_hook(self, frame, event, argument);
    return 0;
}

bool profile_hook_install(void *thread, bool with_python_calls)
{
    py_profiler *present = CPYTHON_FIELD(py_profiler *, thread, py.layout.thread_profiler);
    if (present && present != c_call_hook) {
        spool_note(SHORTFALL_PYTHON_HOOK_TAKEN);
        return false;
    }
    struct cpython_error error = cpython_set_error_aside();
    py.PyEval_SetProfile(with_python_calls ? on_any_event : c_call_hook, NULL);
    cpython_put_error_back(error);
    return true;
}

int trace_hook(py_object *self, py_object *frame, int event, py_object *argument)
{
    (void)self;
    (void)argument;
    if (event != PY_TRACE_LINE)
        return 0;
    int line = CPYTHON_FIELD(int, frame, py.layout.frame_line);
    py_object *code = code_of(frame);
    if (LIKELY(line_times_try_hit(recorder_current_track, code, line)))
        return 0;
    return hooks_line(code, line);
}

bool trace_hook_set(void *thread, bool on)
{
    py_profiler *present = CPYTHON_FIELD(py_profiler *, thread, py.layout.thread_tracer);
    if (present && present != trace_hook) {
        if (on)
            spool_note(SHORTFALL_PYTHON_HOOK_TAKEN);
        return false;
    }
    if (on != (present == trace_hook)) {
        struct cpython_error error = cpython_set_error_aside();
        py.PyEval_SetTrace(on ? trace_hook : NULL, NULL);
        cpython_put_error_back(error);
    }
    return present;
}
