#include "pyhooks/monitoring_ids.h"

#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

enum { NO_ID = -1 };

/* 0, 1, 2 and 5 are meant for debuggers, coverage, cProfile and optimisers. */
static const int preferred_ids[] = {4, 3, 5, 2, 1, 0};

static py_object *monitoring;
static const struct monitoring_tool *tool;
static int own_id = NO_ID;
static atomic_bool are_shared;

/*
 * The lock is a process id, so that a child forked while another thread held the lock can take it.
 */
static _Atomic pid_t holder;
static THREAD_LOCAL int depth;

int monitoring_ids_lock(void)
{
    /* The holder may need the GIL, or be waiting for all threads to stop. */
    if (!depth++)
        for (pid_t self = getpid(); atomic_exchange(&holder, self) == self;) {
            void *thread = py.PyEval_SaveThread();
            sched_yield();
            py.PyEval_RestoreThread(thread);
        }
    return own_id;
}

void monitoring_ids_unlock(void)
{
    if (!--depth)
        holder = 0;
}

static void release(void)
{
    tool->tear_down(own_id);
    cpython_succeeded(py.PyObject_CallMethod(monitoring, "free_tool_id", "i", own_id));
    tool->after_release(own_id);
    own_id = NO_ID;
}

/* Before 3.14, an id that has been freed goes on getting its events. */
static bool has_events(int id)
{
    py_object *events = py.PyObject_CallMethod(monitoring, "get_events", "i", id);
    bool has_any = !events || py.PyLong_AsLong(events);
    cpython_succeeded(events);
    return has_any;
}

static void acquire(void)
{
    for (size_t i = 0; i < COUNT_OF(preferred_ids) && own_id == NO_ID; i++) {
        int id = preferred_ids[i];
        if (has_events(id) || !cpython_succeeded(py.PyObject_CallMethod(monitoring, "use_tool_id",
                                                                        "is", id, "mpyprof")))
            continue;
        own_id = id;
        if (!tool->set_up(id))
            release();
    }
}

static bool has_owner(int id)
{
    py_object *name = py.PyObject_CallMethod(monitoring, "get_tool", "i", id);
    bool has_name = name != py.none;
    cpython_succeeded(name);
    return has_name;
}

static void look_for_other_tools(void)
{
    bool has_others = false;
    for (size_t i = 0; i < COUNT_OF(preferred_ids) && !has_others; i++) {
        int id = preferred_ids[i];
        has_others = id != own_id && (has_owner(id) || has_events(id));
    }
    if (!atomic_exchange(&are_shared, has_others) && has_others)
        tool->before_sharing();
}

bool monitoring_ids_are_shared(void)
{
    return are_shared;
}

/* Each row has a function of sys.monitoring, and its kind of arguments. */
#define FUNCTIONS(X) \
    X(get_tool, ONE) \
    X(get_events, ONE) \
    X(free_tool_id, ONE) \
    X(clear_tool_id, ONE) \
    X(use_tool_id, MANY) \
    X(register_callback, MANY) \
    X(set_events, MANY) \
    X(get_local_events, MANY) \
    X(set_local_events, MANY) \
    X(_all_events, NONE)

enum arguments { NONE, ONE, MANY };
enum function {
#define X(name, kind) CALL_##name,
    FUNCTIONS(X)
#undef X
        FUNCTION_COUNT
};

static py_fast_function *originals[FUNCTION_COUNT];

static bool is_own_id(py_object *id)
{
    bool is_own = id && py.PyLong_AsLong(id) == own_id;
    py.PyErr_Clear();
    return is_own;
}

/* Returns NULL if there is no argument. */
static py_object *first_argument(py_object *const *arguments, ssize_t count, enum arguments kind)
{
    if (kind == ONE)
        return (py_object *)arguments;
    if (!count)
        return NULL;
    return arguments[0];
}

/* A function of one argument gets it in place of the array, and ignores the count. */
static PY_BUILTIN(forward, enum function function, enum arguments kind)
{
    if (depth || self != monitoring)
        return originals[function](self, arguments, count);
    bool had_id = monitoring_ids_lock() != NO_ID;
    bool meets_us = had_id && (kind == NONE || is_own_id(first_argument(arguments, count, kind)));
    py_object *result;
    if (meets_us && function == CALL_get_tool) {
        result = cpython_none();
    } else if (meets_us && function == CALL_get_events) {
        result = py.Py_BuildValue("i", 0);
    } else {
        if (meets_us)
            release();
        result = originals[function](self, arguments, count);
        struct cpython_error error = cpython_set_error_aside();
        acquire();
        if (function == CALL_use_tool_id || function == CALL_free_tool_id)
            look_for_other_tools();
        if (had_id != (own_id != NO_ID))
            tool->set_running(!had_id);
        cpython_put_error_back(error);
    }
    monitoring_ids_unlock();
    return result;
}

#define X(name, kind) \
    static PY_BUILTIN(forward_##name) \
    { \
        return forward(self, arguments, count, CALL_##name, kind); \
    }
FUNCTIONS(X)
#undef X

bool monitoring_ids_start(py_object *module, const struct monitoring_tool *new_tool)
{
    monitoring_ids_lock();
    monitoring = module;
    tool = new_tool;
    own_id = NO_ID;
    acquire();
    look_for_other_tools();
    bool has_id = own_id != NO_ID;
#define X(name, kind) \
    if (has_id && !originals[CALL_##name]) \
        originals[CALL_##name] = cpython_replace_function(module, #name, forward_##name);
    FUNCTIONS(X)
#undef X
    if (!has_id)
        monitoring = NULL;
    monitoring_ids_unlock();
    return has_id;
}
