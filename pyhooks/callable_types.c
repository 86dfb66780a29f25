/*
 * This file times the calls of Cython functions, ufuncs and their like. Before 3.12 the interpreter
 * does not report their calls, and no version reports the ufunc behind `a + b`. So their classes'
 * call slots are taken over.
 */
#include "lib/record/names/functions.h"
#include "pyhooks/c_calls.h"
#include "pyhooks/frames.h"

enum { MOST_TYPES = 64 };

typedef py_object *py_call(py_object *callable, py_object *arguments, py_object *keywords);

/*
 * A Cython function begins as a builtin function does or, if it was built for the limited API,
 * points to one.
 */
static uint32_t callee_of_cython(py_object *function)
{
    py_object *first = CPYTHON_MEMBER(py_object *, function, PY_BUILTIN_METHOD);
    /* Where an object has its class, a PyMethodDef has a function or a text. */
    struct py_method *method = c_calls_method(&first);
    if (!method)
        method = (struct py_method *)first;
    return c_calls_callee(method, function, (void *)method->function);
}

static uint32_t callee_of_object(py_object *callable)
{
    return c_calls_callee(callable, callable,
                          CPYTHON_MEMBER(void *, CPYTHON_TYPE(callable), PY_TYPE_DEALLOCATE));
}

/*
 * A ufunc made by frompyfunc holds on to the program's data, so it is not kept, but named each
 * time.
 */
static uint32_t callee_of_ufunc(py_object *ufunc)
{
    const char *name = CPYTHON_MEMBER(const char *, ufunc, PY_UFUNC_NAME);
    if (name && strchr(name, '('))
        return c_calls_register(NULL, ufunc, CPYTHON_TYPE(ufunc));
    return callee_of_object(ufunc);
}

static const struct kind {
    const char *type_name;
    uint32_t (*callee_of)(py_object *);
} kinds[] = {
    {"cython_function_or_method", callee_of_cython},
    {"fused_cython_function", callee_of_cython},
    {"numpy.ufunc", callee_of_ufunc},
    {"numpy._ArrayFunctionDispatcher", callee_of_object},
    {"fortran", callee_of_object},
    {"nanobind.nb_func", callee_of_object},
    {"nanobind.nb_method", callee_of_object},
};

static struct taken {
    py_object *type;
    py_call *call;
    const struct kind *kind;
} taken[MOST_TYPES];
static _Atomic int taken_count;

/* A subclass may have inherited our slot. */
static const struct taken *taken_for(py_object *type)
{
    for (;; type = CPYTHON_MEMBER(py_object *, type, PY_TYPE_BASE))
        for (int i = 0; i < taken_count; i++)
            if (taken[i].type == type)
                return &taken[i];
}

static py_object *call(py_object *callable, py_object *arguments, py_object *keywords)
{
    const struct taken *type = taken_for(CPYTHON_TYPE(callable));
    struct place place;
    enum caller caller = CALLER_TRACED;
    if (frames_innermost(&place))
        caller = c_calls_caller(place.code);
    if (caller == CALLER_HIDDEN)
        return type->call(callable, arguments, keywords);
    uint32_t callee = type->kind->callee_of(callable);
    c_calls_enter_callee(callee, caller, &place);
    py_object *result = type->call(callable, arguments, keywords);
    c_calls_exit_callee(callee, &place);
    return result;
}

static void take_over(py_object *type, const struct kind *kind)
{
    py_call **slot = &CPYTHON_MEMBER(py_call *, type, PY_TYPE_CALL);
    functions_lock();
    if (*slot && *slot != call && taken_count < MOST_TYPES) {
        py.Py_IncRef(type);
        taken[taken_count] = (struct taken){type, *slot, kind};
        taken_count++;
        *slot = call;
        CPYTHON_MEMBER(unsigned long, type, PY_TYPE_FLAGS) &=
            ~(unsigned long)PY_TYPE_HAS_VECTORCALL;
    }
    functions_unlock();
}

/* The program may have a class of its own by such a name. */
static bool is_written_in_python(py_object *type)
{
    py_object *method = py.PyObject_GetAttrString(type, "__call__");
    bool is_slot = method && cpython_type_is(CPYTHON_TYPE(method), "wrapper_descriptor");
    cpython_succeeded(method);
    return !is_slot;
}

static void search_subclasses(py_object *base, int depth)
{
    py_object *types = py.PyObject_CallMethod(base, "__subclasses__", NULL);
    for (ssize_t i = 0; types && i < py.PyList_Size(types); i++) {
        py_object *type = py.PyList_GetItem(types, i);
        for (size_t k = 0; k < COUNT_OF(kinds); k++) {
            if (!cpython_type_is(type, kinds[k].type_name) || is_written_in_python(type))
                continue;
            take_over(type, &kinds[k]);
            if (depth > 0)
                search_subclasses(type, depth - 1);
        }
    }
    cpython_succeeded(types);
}

void callable_types_search(void)
{
    search_subclasses(py.object_type, 1);
}
