#include "pyhooks/task_functions.h"

#include "common/number_cache.h"
#include "lib/record/names/functions.h"
#include "pyhooks/call_sites.h"
#include "pyhooks/frames.h"
#include "pyhooks/object_paths.h"
#include "pyhooks/pool_libraries.h"

enum { MOST_WRAPPINGS = 8 };

static struct object_path wrapper_paths[MOST_POOL_WRAPPERS];
static struct object_path to_code;
static struct object_path to_call;
static struct object_path to_arguments;
static struct object_path to_first;

void task_functions_start(void)
{
    for (size_t i = 0; pool_wrappers[i].type; i++)
        wrapper_paths[i] = object_path_parse(pool_wrappers[i].path);
    to_code = object_path_parse("r.__code__");
    to_call = object_path_parse("r.__call__");
    to_arguments = object_path_parse("r.args");
    to_first = object_path_parse("r[0]");
}

/* Returns 0 for a function that runs a chunk. */
static uint32_t number_of_function(py_object *function)
{
    static struct number_cache numbers;
    py_object *code = object_path_follow(&to_code, NULL, function);
    if (!code)
        return 0;
    uint64_t key = call_sites_key((uintptr_t)code);
    uint32_t number;
    if (!number_cache_get(&numbers, key, &number)) {
        char name[SPOOL_NAME_BYTES];
        frames_copy_name(code, name, sizeof name);
        bool runs_chunk = pool_libraries_runs_chunk(name) && call_sites_is_library(code);
        number = 0;
        if (!runs_chunk)
            number = call_sites_function(code);
        number_cache_put(&numbers, key, number);
    }
    py.Py_DecRef(code);
    return number;
}

static uint32_t number_of_compiled(py_object *callable)
{
    static struct number_cache numbers;
    py_object *type = CPYTHON_TYPE(callable);
    const char *name = CPYTHON_MEMBER(const char *, type, PY_TYPE_NAME);
    if (type == py.builtin_type || type == py.builtin_with_class_type)
        name = CPYTHON_MEMBER(struct py_method *, callable, PY_BUILTIN_METHOD)->name;
    else if (cpython_type_is(type, "type"))
        name = CPYTHON_MEMBER(const char *, callable, PY_TYPE_NAME);
    uint64_t key = hash_text(0, name);
    uint32_t number;
    if (!number_cache_get(&numbers, key, &number)) {
        number = functions_intern(FUNCTION_C, name, "", 0, "");
        number_cache_put(&numbers, key, number);
    }
    return number;
}

static bool is_function(py_object *object)
{
    return object && cpython_type_is(CPYTHON_TYPE(object), "function");
}

/* A new reference to what the callable passes its call on to, or NULL. */
static py_object *callee_of(py_object *callable)
{
    py_object *type = CPYTHON_TYPE(callable);
    for (size_t i = 0; pool_wrappers[i].type; i++)
        if (cpython_type_is(type, pool_wrappers[i].type))
            return object_path_follow(&wrapper_paths[i], NULL, callable);
    if (type == py.builtin_type)
        return NULL;
    py_object *method = object_path_follow(&to_call, NULL, type);
    if (is_function(method))
        return method;
    py.Py_DecRef(method);
    return NULL;
}

uint32_t task_functions_find(py_object *callable, py_object *chunk)
{
    uint32_t number = 0;
    py.Py_IncRef(callable);
    py.Py_IncRef(chunk);
    for (int i = 0; i < MOST_WRAPPINGS && callable && !number; i++) {
        py_object *callee = NULL;
        if (is_function(callable)) {
            number = number_of_function(callable);
            if (!number)
                callee = object_path_follow(&to_first, NULL, chunk);
        } else {
            callee = callee_of(callable);
            if (!callee)
                number = number_of_compiled(callable);
        }
        if (cpython_type_is(CPYTHON_TYPE(callable), "partial")) {
            py.Py_DecRef(chunk);
            chunk = object_path_follow(&to_arguments, NULL, callable);
        }
        py.Py_DecRef(callable);
        callable = callee;
    }
    py.Py_DecRef(callable);
    py.Py_DecRef(chunk);
    return number;
}
