/*
 * This file hears of each switch between greenlets, through greenlet's trace function. Our trace
 * function holds the program's own as its `self`, and settrace and gettrace show the program only
 * its own.
 */
#include "pyhooks/hooks.h"

typedef py_object *py_function(py_object *self, py_object *argument);
typedef py_object *py_constructor(py_object *type, py_object *arguments, py_object *keywords);

static py_function *set_tracer;
static py_function *get_tracer;
static py_constructor *construct;
static py_fast_function on_switch;
static struct py_method tracer_method = {
    .name = "mpyprof_switch", .function = on_switch, .flags = PY_METHOD_FASTCALL};

static bool is_ours(py_object *tracer)
{
    return tracer && CPYTHON_TYPE(tracer) == py.builtin_type &&
           CPYTHON_MEMBER(struct py_method *, tracer, PY_BUILTIN_METHOD) == &tracer_method;
}

/* Takes over the reference. */
static py_object *programs_part(py_object *tracer)
{
    if (!is_ours(tracer))
        return tracer;
    py_object *own = CPYTHON_MEMBER(py_object *, tracer, PY_BUILTIN_SELF);
    py.Py_IncRef(own);
    py.Py_DecRef(tracer);
    return own;
}

/* Returns the program's previous trace function. */
static py_object *set_tracer_around(py_object *programs)
{
    py_object *arguments =
        py.Py_BuildValue("(N)", py.PyCMethod_New(&tracer_method, programs, NULL, NULL));
    py_object *previous = NULL;
    if (arguments)
        previous = set_tracer(NULL, arguments);
    py.Py_DecRef(arguments);
    return programs_part(previous);
}

static py_object *set_programs_tracer(py_object *module, py_object *arguments)
{
    if (py.PyTuple_Size(arguments) != 1)
        return set_tracer(module, arguments);
    return set_tracer_around(py.PyTuple_GetItem(arguments, 0));
}

static py_object *get_programs_tracer(py_object *module, py_object *nothing)
{
    return programs_part(get_tracer(module, nothing));
}

static int trace_this_thread(void *unused)
{
    (void)unused;
    struct cpython_error error = cpython_set_error_aside();
    py_object *present = get_tracer(NULL, NULL);
    if (present && !is_ours(present))
        py.Py_DecRef(set_tracer_around(present));
    py.Py_DecRef(present);
    cpython_put_error_back(error);
    return 0;
}

/* Takes the event, and a pair of the greenlets that it leaves and enters. */
static PY_BUILTIN(on_switch)
{
    hooks_switch_stack(py.PyTuple_GetItem(arguments[1], 0), py.PyTuple_GetItem(arguments[1], 1));
    if (self == py.none)
        return cpython_none();
    py_object *result = py.PyObject_CallFunction(self, "OO", arguments[0], arguments[1]);
    /* greenlet removes a trace function that raises. */
    if (!result)
        py.Py_AddPendingCall(trace_this_thread, NULL);
    return result;
}

/* Each thread has its own trace function, and needs none until it makes a greenlet. */
static py_object *construct_and_trace(py_object *type, py_object *arguments, py_object *keywords)
{
    py_object *greenlet = construct(type, arguments, keywords);
    if (greenlet)
        trace_this_thread(NULL);
    return greenlet;
}

static bool replace_tracer_functions(py_object *module)
{
    get_tracer = cpython_replace_function(module, "gettrace", get_programs_tracer);
    if (!get_tracer)
        return false;
    set_tracer = cpython_replace_function(module, "settrace", set_programs_tracer);
    return set_tracer != NULL;
}

void greenlets_look_at(py_object *module)
{
    char name[32];
    if (construct || !py.known || !module ||
        !cpython_text_attribute(module, "__name__", name, sizeof name) ||
        strcmp(name, GREENLETS_MODULE) != 0)
        return;
    py_object *type = py.PyObject_GetAttrString(module, "greenlet");
    if (type && replace_tracer_functions(module)) {
        construct = CPYTHON_MEMBER(py_constructor *, type, PY_TYPE_NEW);
        CPYTHON_MEMBER(py_constructor *, type, PY_TYPE_NEW) = construct_and_trace;
    }
    cpython_succeeded(type);
}

bool greenlets_are_in_use(void)
{
    return construct;
}
