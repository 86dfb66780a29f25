#include "pyhooks/hooks.h"

/* 0, 1, 2 and 5 are meant for debuggers, coverage, cProfile and optimisers. */
static const int free_tool_ids[] = {4, 3};

/* None is immortal in these versions, so it is returned without counting a reference. */
static py_object *on_enter(py_object *self, py_object *const *arguments, ssize_t count)
{
    (void)self;
    (void)count;
    hooks_enter(arguments[0]);
    return py.none;
}

static py_object *on_exit_call(py_object *self, py_object *const *arguments, ssize_t count)
{
    (void)self;
    (void)count;
    hooks_exit(arguments[0]);
    return py.none;
}

static struct callback {
    struct py_method method;
    const char *events[3];
} callbacks[] = {
    {{.name = "mpyprof_enter", .function = on_enter}, {"PY_START", "PY_RESUME", "PY_THROW"}},
    {{.name = "mpyprof_exit", .function = on_exit_call}, {"PY_RETURN", "PY_YIELD", "PY_UNWIND"}},
};

static bool succeeded(py_object *result)
{
    py.Py_DecRef(result);
    py.PyErr_Clear();
    return result;
}

/* Returns the events' bits, or 0. */
static long register_callback(py_object *monitoring, int tool, struct callback *callback)
{
    py_object *function = cpython_new_function(&callback->method);
    py_object *events = function ? py.PyObject_GetAttrString(monitoring, "events") : NULL;
    /* Called directly, the callback skips the recursion check, and so also runs at the limit. */
    if (function && py.layout.function_vectorcall)
        CPYTHON_FIELD(py_fast_function *, function, py.layout.function_vectorcall) =
            callback->method.function;
    long bits = 0;
    bool registered = events;
    for (size_t i = 0; i < COUNT_OF(callback->events) && registered; i++) {
        long bit = cpython_integer_attribute(events, callback->events[i]);
        registered = succeeded(
            py.PyObject_CallMethod(monitoring, "register_callback", "ilO", tool, bit, function));
        bits |= bit;
    }
    py.Py_DecRef(events);
    py.Py_DecRef(function);
    return registered ? bits : 0;
}

bool monitoring_hook_install(void)
{
    py_object *monitoring = py.PySys_GetObject("monitoring");
    for (size_t i = 0; i < COUNT_OF(free_tool_ids) && monitoring; i++) {
        int tool = free_tool_ids[i];
        if (!succeeded(py.PyObject_CallMethod(monitoring, "use_tool_id", "is", tool, "mpyprof")))
            continue;
        long entries = register_callback(monitoring, tool, &callbacks[0]);
        long exits = register_callback(monitoring, tool, &callbacks[1]);
        return entries && exits &&
               succeeded(
                   py.PyObject_CallMethod(monitoring, "set_events", "il", tool, entries | exits));
    }
    return false;
}
