/* This file records Python calls, C calls and lines from 3.12 on, through sys.monitoring. */
#include "lib/record/tracks/line_times.h"
#include "pyhooks/c_calls.h"
#include "pyhooks/hooks.h"
#include "pyhooks/monitoring_ids.h"
#include "pyhooks/switching.h"
#include "pyhooks/uncaught.h"

/* These live as long as the interpreter. */
static py_object *monitoring;
static py_object *disable;
static py_object *restart_events;
static py_object *code_with_lines; /* weak references, by address */
static long global_events;
static long line_events;
static bool is_listening;
static atomic_bool has_stopped_events; /* in the program's own code */

/* None is immortal in these versions, so it is returned without counting a reference. */
#define CALLBACK(name, body) \
    static PY_BUILTIN(name) \
    { \
        return body; \
    }

/* Stops the event at this instruction, until all events are restarted. */
static COLD py_object *stop_event(py_object *code)
{
    const struct track *track = recorder_current_track;
    if (!(code_names_known(code) & CODE_OURS) && !(track && track->shared->role == TRACK_SCRATCH))
        has_stopped_events = true;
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

static void raise_again(py_object *capsule)
{
    struct cpython_error *error = py.PyCapsule_GetPointer(capsule, NULL);
    py.PyErr_Restore(error->type, error->value, error->traceback);
}

/*
 * Cython reports that a generator resumes while the exception thrown into it is pending. A callback
 * that returns a result then causes a SystemError, and one that fails skips the generator's
 * handlers. So the exception is put back only as the interpreter lets go of the result.
 */
static COLD py_object *result_that_restores(struct cpython_error error)
{
    static THREAD_LOCAL struct cpython_error pending;
    pending = error;
    py_object *capsule = py.PyCapsule_New(&pending, NULL, raise_again);
    if (!capsule)
        cpython_put_error_back(error);
    return capsule;
}

enum event { STARTS, RESUMES, RETURNS, UNWINDS };

/* A callback gets the code, an offset in it, and what it returns or raises. */
static __attribute__((noinline)) py_object *report_slowly(py_object *const *arguments,
                                                          enum event event)
{
    py_object *code = arguments[0];
    struct cpython_error error = {0};
    if (UNLIKELY(py.PyErr_Occurred()))
        error = cpython_set_error_aside();
    /* The usual path does not look for an exception, so an extension's code is kept off it. */
    struct place place;
    if (py.known && !code_names_known(code) && !(frames_innermost(&place) && place.code == code))
        code_names_register_compiled(code);
    if (event == UNWINDS && (code_names_known(code) & CODE_MAIN))
        uncaught_note_exception(arguments[2]);
    bool is_filtered;
    if (event < RETURNS)
        is_filtered = hooks_enter(code, event == RESUMES);
    else
        is_filtered = hooks_exit(code, event == RETURNS ? arguments[2] : NULL);
    if (error.type)
        return result_that_restores(error);
    if (is_filtered)
        return stop_event(code);
    return py.none;
}

/* Events about exceptions cannot be stopped. */
static py_object *report_exception(py_object *const *arguments, enum event event)
{
    py_object *result = report_slowly(arguments, event);
    if (result != disable)
        return result;
    py.Py_DecRef(result);
    return py.none;
}

static __attribute__((noinline)) py_object *
enter_counted(struct track *track, py_object *const *arguments, enum event event, uint32_t key)
{
    void *frame = frames_current(py.PyThreadState_Get());
    if (LIKELY(counting_try_enter(track, arguments[0], key, frame, frames_previous(frame))))
        return py.none;
    return report_slowly(arguments, event);
}

static __attribute__((noinline)) py_object *enter_after_counted(struct track *track,
                                                                py_object *const *arguments,
                                                                enum event event, uint32_t function)
{
    counting_try_end(track, frames_previous(frames_current(py.PyThreadState_Get())));
    if (call_tree_try_enter(track, function, arguments[0]))
        return py.none;
    return report_slowly(arguments, event);
}

static __attribute__((noinline)) py_object *enter_among_unheard(struct track *track,
                                                                py_object *code, uint32_t key)
{
    uint32_t function = key & SPOOL_FUNCTION_MASK;
    bool is_off = switching_silences(code);
    if (is_off && !windows_is_watching(track))
        return stop_event(code);
    void *frame = frames_current(py.PyThreadState_Get());
    if (is_off)
        switching_enter_watched(track, code, function, frame, frames_previous(frame));
    else if (code_names_counts(key))
        switching_enter_counted(track, code, function, frame, frames_previous(frame));
    else
        switching_enter_timed(track, function, code, frames_previous(frame));
    return py.none;
}

ALWAYS_INLINE py_object *enter(py_object *const *arguments, enum event event)
{
    py_object *code = arguments[0];
    struct track *track = recorder_current_track;
    uint32_t function = (uint32_t)code_names_peek(code);
    if (UNLIKELY(!track || !function))
        return report_slowly(arguments, event);
    if (atomic_load_explicit(&call_tree_lacks_calls, memory_order_relaxed))
        return enter_among_unheard(track, code, function);
    if (code_names_counts(function))
        return enter_counted(track, arguments, event, function);
    if (track->counted_depth)
        return enter_after_counted(track, arguments, event, function);
    if (LIKELY(call_tree_try_enter(track, function, code)))
        return py.none;
    return report_slowly(arguments, event);
}

/*
 * A counted function's returns are heard until the calls that began while it was timed have ended.
 */
static __attribute__((noinline)) py_object *leave_counted(struct track *track,
                                                          py_object *const *arguments)
{
    py_object *code = arguments[0];
    if (!counting_takes_exit(track, code, frames_current(py.PyThreadState_Get())))
        return report_slowly(arguments, RETURNS);
    if (counting_needs_no_returns(code))
        return stop_event(code);
    return py.none;
}

ALWAYS_INLINE py_object *leave(py_object *const *arguments)
{
    struct track *track = recorder_current_track;
    if (track && UNLIKELY(code_names_counts((uint32_t)code_names_peek(arguments[0]))))
        return leave_counted(track, arguments);
    if (LIKELY(track && call_tree_try_exit(track, arguments[0])))
        return py.none;
    return report_slowly(arguments, RETURNS);
}

ALWAYS_INLINE py_object *unwind(py_object *const *arguments)
{
    if (switching_silences(arguments[0]))
        return py.none;
    return report_exception(arguments, UNWINDS);
}

ALWAYS_INLINE py_object *enter_c_call(py_object *const *arguments)
{
    if (c_calls_enter(arguments[0], arguments[2]))
        return py.none;
    return stop_event(arguments[0]);
}

ALWAYS_INLINE py_object *leave_c_call(py_object *const *arguments)
{
    c_calls_exit(arguments[0], arguments[2]);
    return py.none;
}

CALLBACK(on_start, enter(arguments, STARTS))
CALLBACK(on_resume, enter(arguments, RESUMES))
CALLBACK(on_throw, report_exception(arguments, RESUMES))
CALLBACK(on_return, leave(arguments))
CALLBACK(on_unwind, unwind(arguments))
CALLBACK(on_call, enter_c_call(arguments))
CALLBACK(on_c_return, leave_c_call(arguments))
CALLBACK(on_line, time_line(arguments[0], arguments[1]))

static struct callback {
    struct py_method method;
    enum { FOR_CALLS, FOR_C_CALLS, FOR_LINES } purpose;
    const char *events[2];
    long bits[2];
    py_object *displaced[2]; /* a program may register a callback for an id that it does not use */
} callbacks[] = {
    {.method = {.name = "mpyprof_start", .function = on_start},
     .purpose = FOR_CALLS,
     .events = {"PY_START"}},
    {.method = {.name = "mpyprof_resume", .function = on_resume},
     .purpose = FOR_CALLS,
     .events = {"PY_RESUME"}},
    {.method = {.name = "mpyprof_throw", .function = on_throw},
     .purpose = FOR_CALLS,
     .events = {"PY_THROW"}},
    {.method = {.name = "mpyprof_return", .function = on_return},
     .purpose = FOR_CALLS,
     .events = {"PY_RETURN", "PY_YIELD"}},
    {.method = {.name = "mpyprof_unwind", .function = on_unwind},
     .purpose = FOR_CALLS,
     .events = {"PY_UNWIND"}},
    {.method = {.name = "mpyprof_call", .function = on_call},
     .purpose = FOR_C_CALLS,
     .events = {"CALL"}},
    {.method = {.name = "mpyprof_c_return", .function = on_c_return},
     .purpose = FOR_C_CALLS,
     .events = {"C_RETURN", "C_RAISE"}},
    {.method = {.name = "mpyprof_line", .function = on_line},
     .purpose = FOR_LINES,
     .events = {"LINE"}},
};

static py_object *swap_callback(int id, long bit, py_object *function)
{
    return py.PyObject_CallMethod(monitoring, "register_callback", "ilO", id, bit, function);
}

static bool register_callback(int id, struct callback *callback)
{
    py_object *function = cpython_new_function(&callback->method);
    py_object *events = NULL;
    if (function)
        events = py.PyObject_GetAttrString(monitoring, "events");
    /* Called directly, the callback skips the recursion check, and so also runs at the limit. */
    if (function && py.known)
        CPYTHON_MEMBER(py_fast_function *, function, PY_BUILTIN_VECTORCALL) =
            callback->method.function;
    bool registered = events;
    for (size_t i = 0; i < COUNT_OF(callback->events) && callback->events[i] && registered; i++) {
        callback->bits[i] = cpython_integer_attribute(events, callback->events[i]);
        callback->displaced[i] = swap_callback(id, callback->bits[i], function);
        registered = callback->displaced[i];
        if (callback->purpose == FOR_LINES)
            line_events |= callback->bits[i];
        else
            global_events |= callback->bits[i];
    }
    py.Py_DecRef(events);
    cpython_succeeded(function);
    return registered;
}

static void restore_callbacks(int id)
{
    for (struct callback *callback = callbacks; callback < callbacks + COUNT_OF(callbacks);
         callback++)
        for (size_t i = 0; i < COUNT_OF(callback->displaced) && callback->displaced[i]; i++) {
            cpython_succeeded(swap_callback(id, callback->bits[i], callback->displaced[i]));
            py.Py_DecRef(callback->displaced[i]);
            callback->displaced[i] = NULL;
        }
}

static bool set_events(int id, long events)
{
    return cpython_succeeded(py.PyObject_CallMethod(monitoring, "set_events", "il", id, events));
}

static void set_local_events(int id, py_object *code, long events)
{
    cpython_succeeded(
        py.PyObject_CallMethod(monitoring, "set_local_events", "iOl", id, code, events));
}

static void set_line_events(int id, long events)
{
    py_object *references = py.PyDict_Values(code_with_lines);
    for (ssize_t i = 0; references && i < py.PyList_Size(references); i++) {
        py_object *code = py.PyObject_CallNoArgs(py.PyList_GetItem(references, i));
        if (code && code != py.none)
            set_local_events(id, code, events);
        cpython_succeeded(code);
    }
    cpython_succeeded(references);
}

static bool set_up(int id)
{
    global_events = line_events = 0;
    for (struct callback *callback = callbacks; callback < callbacks + COUNT_OF(callbacks);
         callback++)
        if ((callback->purpose != FOR_C_CALLS || c_calls_are_on) &&
            !register_callback(id, callback))
            return false;
    set_line_events(id, line_events);
    return set_events(id, is_listening ? global_events : 0);
}

static void tear_down(int id)
{
    set_events(id, 0);
    set_line_events(id, 0);
    /* Without a restart, the events that were stopped would stay so for the id's next owner. */
    if (atomic_exchange(&has_stopped_events, false))
        cpython_succeeded(py.PyObject_CallNoArgs(restart_events));
}

static void add_lines(py_object *code)
{
    int id = monitoring_ids_lock();
    char address[32];
    TEXT_SET(address, "%p", (void *)code);
    py_object *reference = py.PyWeakref_NewRef(code, NULL);
    if (reference && py.PyDict_SetItemString(code_with_lines, address, reference) == 0 && id >= 0)
        set_local_events(id, code, line_events);
    cpython_succeeded(reference);
    monitoring_ids_unlock();
}

static void hear_all(void)
{
    struct cpython_error error = cpython_set_error_aside();
    cpython_succeeded(py.PyObject_CallNoArgs(restart_events));
    cpython_put_error_back(error);
}

/*
 * Only restart_events undoes DISABLE for an event that is on for all code, and it does so for every
 * tool. So no function is off while another tool has an id.
 */
static bool may_switch_off(void)
{
    return !monitoring_ids_are_shared();
}

static atomic_bool window_is_pending;

static int open_window_now(void *unused)
{
    (void)unused;
    int64_t start_ticks = clock_ticks();
    window_is_pending = false;
    if (!spool || !call_tree_lacks_calls || !windows_is_in_time())
        return 0;
    monitoring_ids_lock();
    if (may_switch_off())
        hear_all();
    monitoring_ids_unlock();
    windows_open(start_ticks);
    return 0;
}

static void open_window(void)
{
    if (!atomic_exchange(&window_is_pending, true) && !hooks_call_soon(open_window_now))
        window_is_pending = false;
}

/* A fork may have dropped a pending call. */
static void hear_all_again(void)
{
    window_is_pending = false;
    hear_all();
}

static void rebuild_stack(void)
{
    hooks_switch_stack(NULL, NULL);
}

bool monitoring_hook_install(void)
{
    static const struct monitoring_tool tool = {.set_up = set_up,
                                                .tear_down = tear_down,
                                                .after_release = restore_callbacks,
                                                .set_running = hooks_set_running,
                                                .before_sharing = switching_undo};
    static const struct switching_hook switching = {.may_switch_off = may_switch_off,
                                                    .open_window = open_window,
                                                    .hear_all = hear_all_again,
                                                    .rebuild_stack = rebuild_stack};
    code_names_add_lines = add_lines;
    is_listening = true;
    monitoring = py.PySys_GetObject("monitoring");
    py.Py_IncRef(monitoring);
    disable = cpython_attribute(monitoring, "DISABLE");
    code_with_lines = NULL;
    restart_events = NULL;
    if (disable)
        code_with_lines = py.Py_BuildValue("{}");
    if (code_with_lines)
        restart_events = py.PyObject_GetAttrString(monitoring, "restart_events");
    if (!restart_events || !monitoring_ids_start(monitoring, &tool))
        return false;
    window_is_pending = false;
    switching_start(&switching);
    return true;
}

void monitoring_hook_listen(bool on)
{
    int id = monitoring_ids_lock();
    is_listening = on;
    if (id >= 0)
        set_events(id, on ? global_events : 0);
    monitoring_ids_unlock();
}

void monitoring_hook_restart_events(void)
{
    hear_all();
}
