/* Records Python calls, C calls and lines from 3.12 on, through sys.monitoring. */
#include "lib/record/line_times.h"
#include "pyhooks/c_calls.h"
#include "pyhooks/hooks.h"

/* 0, 1, 2 and 5 are meant for debuggers, coverage, cProfile and optimisers. */
static const int free_tool_ids[] = {4, 3};

/* These live as long as the interpreter. */
static py_object *monitoring, *disable;
static int tool;
static long global_events, line_events;

/* None is immortal in these versions, so it is returned without counting a reference. */
#define CALLBACK(name, body) \
    static PY_BUILTIN(name) \
    { \
        return body; \
    }

/* Stops the event at this instruction, for good. */
static COLD py_object *never_again(void)
{
    py.Py_IncRef(disable);
    return disable;
}

ALWAYS_INLINE py_object *time_line(py_object *code, py_object *number)
{
    int line = (int)py.PyLong_AsLong(number);
    if (UNLIKELY(!line_times_try_hit(recorder_current_track, code, line)))
        hooks_line(code, line);
    return py.none;
}

static __attribute__((noinline)) py_object *enter_slowly(py_object *code, bool resumes)
{
    return hooks_enter(code, resumes) ? never_again() : py.none;
}

static __attribute__((noinline)) py_object *leave_slowly(py_object *code)
{
    return hooks_exit(code) ? never_again() : py.none;
}

ALWAYS_INLINE py_object *enter(py_object *code, bool resumes)
{
    struct track *track = recorder_current_track;
    uint32_t function = (uint32_t)code_names_peek(code);
    return LIKELY(track && function && call_tree_try_enter(track, function, code))
               ? py.none
               : enter_slowly(code, resumes);
}

ALWAYS_INLINE py_object *leave(py_object *code)
{
    struct track *track = recorder_current_track;
    return LIKELY(track && call_tree_try_exit(track, code)) ? py.none : leave_slowly(code);
}

/* Events about exceptions cannot be stopped. */
CALLBACK(on_start, enter(arguments[0], false))
CALLBACK(on_resume, enter(arguments[0], true))
CALLBACK(on_throw, (hooks_enter(arguments[0], true), py.none))
CALLBACK(on_return, leave(arguments[0]))
CALLBACK(on_unwind, (hooks_exit(arguments[0]), py.none))
CALLBACK(on_call, c_calls_enter(arguments[0], arguments[2]) ? py.none : never_again())
CALLBACK(on_c_return, (c_calls_exit(arguments[0], arguments[2]), py.none))
CALLBACK(on_line, time_line(arguments[0], arguments[1]))

static struct callback {
    struct py_method method;
    enum { FOR_CALLS, FOR_C_CALLS, FOR_LINES } purpose;
    const char *events[2];
} callbacks[] = {
    {{"mpyprof_start", on_start}, FOR_CALLS, {"PY_START"}},
    {{"mpyprof_resume", on_resume}, FOR_CALLS, {"PY_RESUME"}},
    {{"mpyprof_throw", on_throw}, FOR_CALLS, {"PY_THROW"}},
    {{"mpyprof_return", on_return}, FOR_CALLS, {"PY_RETURN", "PY_YIELD"}},
    {{"mpyprof_unwind", on_unwind}, FOR_CALLS, {"PY_UNWIND"}},
    {{"mpyprof_call", on_call}, FOR_C_CALLS, {"CALL"}},
    {{"mpyprof_c_return", on_c_return}, FOR_C_CALLS, {"C_RETURN", "C_RAISE"}},
    {{"mpyprof_line", on_line}, FOR_LINES, {"LINE"}},
};

/* Returns the events' bits, or 0. */
static long register_callback(struct callback *callback)
{
    py_object *function = cpython_new_function(&callback->method);
    py_object *events = function ? py.PyObject_GetAttrString(monitoring, "events") : NULL;
    /* Called directly, the callback skips the recursion check, and so also runs at the limit. */
    if (function && py.known)
        CPYTHON_MEMBER(py_fast_function *, function, PY_BUILTIN_VECTORCALL) =
            callback->method.function;
    long bits = 0;
    bool registered = events;
    for (size_t i = 0; i < COUNT_OF(callback->events) && callback->events[i] && registered; i++) {
        long bit = cpython_integer_attribute(events, callback->events[i]);
        registered = cpython_succeeded(
            py.PyObject_CallMethod(monitoring, "register_callback", "ilO", tool, bit, function));
        bits |= bit;
    }
    py.Py_DecRef(events);
    py.Py_DecRef(function);
    return registered ? bits : 0;
}

static bool set_events(long events)
{
    return cpython_succeeded(py.PyObject_CallMethod(monitoring, "set_events", "il", tool, events));
}

static bool register_callbacks(void)
{
    global_events = line_events = 0;
    for (struct callback *callback = callbacks; callback < callbacks + COUNT_OF(callbacks);
         callback++) {
        if (callback->purpose == FOR_C_CALLS && !c_calls_are_on)
            continue;
        long bits = register_callback(callback);
        if (!bits)
            return false;
        *(callback->purpose == FOR_LINES ? &line_events : &global_events) |= bits;
    }
    return true;
}

static void add_lines(py_object *code)
{
    cpython_succeeded(
        py.PyObject_CallMethod(monitoring, "set_local_events", "iOl", tool, code, line_events));
}

bool monitoring_hook_install(void)
{
    code_names_add_lines = add_lines;
    monitoring = py.PySys_GetObject("monitoring");
    py.Py_IncRef(monitoring);
    disable = monitoring ? py.PyObject_GetAttrString(monitoring, "DISABLE") : NULL;
    for (size_t i = 0; i < COUNT_OF(free_tool_ids) && disable; i++) {
        tool = free_tool_ids[i];
        if (cpython_succeeded(
                py.PyObject_CallMethod(monitoring, "use_tool_id", "is", tool, "mpyprof")))
            return register_callbacks() && set_events(global_events);
    }
    return false;
}

void monitoring_hook_listen(bool on)
{
    set_events(on ? global_events : 0);
}
