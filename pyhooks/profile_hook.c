#include "pyhooks/hooks.h"

static int on_event(py_object *self, py_object *frame, int event, py_object *argument)
{
    (void)self;
    (void)argument;
    if (event != PY_TRACE_CALL && event != PY_TRACE_RETURN)
        return 0;
    py_object *code = py.PyFrame_GetCode(frame);
    if (event == PY_TRACE_CALL)
        hooks_enter(code);
    else
        hooks_exit(code);
    py.Py_DecRef(code);
    return 0;
}

bool profile_hook_install(void *thread)
{
    if (CPYTHON_FIELD(void *, thread, py.layout.thread_profiler))
        return false;
    py_object *type, *value, *traceback;
    py.PyErr_Fetch(&type, &value, &traceback);
    py.PyEval_SetProfile(on_event, NULL);
    py.PyErr_Restore(type, value, traceback);
    return true;
}
