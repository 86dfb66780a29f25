#include "pyhooks/native_module.h"

#include "common/number_cache.h"
#include "lib/loader/installation.h"
#include "lib/record/pause.h"
#include "lib/record/regions.h"
#include "lib/record/subscriptions.h"
#include "pyhooks/c_calls.h"
#include "pyhooks/frames.h"
#include "pyhooks/hooks.h"

static const char finder_source[] = {
#include "pyhooks/startup/finder.inc"
};

/* Anything may serve as a name: an annotation must not raise where the program ran without it. */
static const char *name_of(py_object *object, char *spare)
{
    const char *text = py.PyUnicode_AsUTF8(object);
    if (LIKELY(text))
        return text;
    py.PyErr_Clear();
    cpython_take_text(py.PyObject_Str(object), spare, SPOOL_NAME_BYTES);
    return spare;
}

static COLD uint32_t intern_region(py_object *name)
{
    char spare[SPOOL_NAME_BYTES];
    return regions_number(name_of(name, spare));
}

/* A str keeps its hash, which saves reading its text again. */
ALWAYS_INLINE uint32_t region_of_text(py_object *name)
{
    static struct number_cache cache;
    uint64_t key = (uint64_t)py.PyObject_Hash(name);
    uint32_t function;
    if (!number_cache_get(&cache, key, &function)) {
        function = intern_region(name);
        number_cache_put(&cache, key, function);
    }
    return function;
}

static uint32_t region_of(py_object *name)
{
    if (py.known && CPYTHON_TYPE(name) == py.text_type)
        return region_of_text(name);
    return intern_region(name);
}

/* Describes the program's own place, even if the call came through pat_api. */
static void describe_caller(const struct region_caller *caller, char *text, size_t size)
{
    (void)caller;
    struct place place;
    text_format(text, size, "mpyprof.pop");
    for (bool found = frames_innermost(&place); found; found = frames_caller(&place)) {
        frames_copy_file(place.code, text, size);
        bool ours = text_ends_with(text, "/mpyprof/pat_api.py");
        text_append(text, size, ":%d", frames_line(place.code, place.offset));
        if (!ours)
            break;
    }
}

static const struct region_caller caller = {describe_caller};

/* Only a monitor is told which of a region's open blocks it is that ends. */
ALWAYS_INLINE uintptr_t current_block(void)
{
    struct place place;
    if (subscriptions_want(TOPIC_RANGES) && frames_innermost(&place))
        return (uintptr_t)place.frame;
    return 1;
}

static PY_BUILTIN(enter_region)
{
    recorder_track_when(RESUMING_WITH_GIL);
    regions_open(region_of_text(self), current_block());
    py.Py_IncRef(self);
    return self;
}

static PY_BUILTIN(exit_region)
{
    regions_close(region_of_text(self), current_block(), &caller);
    return cpython_none();
}

/* push, pop and mark take one argument, by position or as `name`. */
static py_object *only_argument(py_object *const *arguments, ssize_t count, py_object *keywords)
{
    if (keywords)
        count += py.PyTuple_Size(keywords);
    if (count == 1)
        return arguments[0];
    py.PyErr_SetString(*(py_object **)py.type_error_address, "expected one argument: a name");
    return NULL;
}

static PY_BUILTIN(push, py_object *keywords)
{
    py_object *given = only_argument(arguments, count, keywords);
    if (!given)
        return NULL;
    regions_open(region_of(given), 0);
    return cpython_none();
}

static PY_BUILTIN(pop, py_object *keywords)
{
    py_object *given = py.none;
    if (count || keywords)
        given = only_argument(arguments, count, keywords);
    if (!given)
        return NULL;
    uint32_t region = 0;
    if (given != py.none)
        region = region_of(given);
    regions_close(region, 0, &caller);
    return cpython_none();
}

static PY_BUILTIN(mark, py_object *keywords)
{
    char spare[SPOOL_NAME_BYTES];
    py_object *given = only_argument(arguments, count, keywords);
    if (!given)
        return NULL;
    regions_mark(name_of(given, spare));
    return cpython_none();
}

/* Returns whether recording was paused before. */
static PY_BUILTIN(set_paused)
{
    bool was_on = pause_is_on;
    if (count == 1) {
        recorder_set_paused(py.PyLong_AsLong(arguments[0]));
        hooks_follow_pause();
    }
    return py.Py_BuildValue("i", was_on);
}

/*
 * Takes a function, the code that it had before it was given a copy, whether to time lines, and a
 * name for the region or None.
 */
static PY_BUILTIN(choose)
{
    if (count == 4 && recorder_start() && hooks_install())
        code_names_mark(arguments[0], arguments[1],
                        py.PyLong_AsLong(arguments[2]) ? CODE_LINES : CODE_REGION, arguments[3]);
    return cpython_none();
}

static PY_BUILTIN(mute)
{
    recorder_mute_thread();
    return cpython_none();
}

static PY_BUILTIN(package_folder)
{
    char path[PATH_MAX];
    if (!installation_find(path, sizeof path, INSTALLED_MODULE, "python/mpyprof"))
        return cpython_none();
    return py.PyUnicode_DecodeFSDefault(path);
}

#define WITH_KEYWORDS(builtin) \
    .function = (py_fast_function *)(void (*)(void))(builtin), .flags = PY_METHOD_KEYWORDS

enum { METHODS_OF_TEXT = 2 };

static struct py_method methods[] = {
    {.name = "enter_region", .function = enter_region, .flags = PY_METHOD_FASTCALL},
    {.name = "exit_region", .function = exit_region, .flags = PY_METHOD_FASTCALL},
    {.name = "push", WITH_KEYWORDS(push), .doc = "Open a region on this thread."},
    {.name = "pop", WITH_KEYWORDS(pop), .doc = "Close a region; without a name, the innermost."},
    {.name = "mark", WITH_KEYWORDS(mark), .doc = "Put a named moment on the timeline."},
    {.name = "set_paused", .function = set_paused},
    {.name = "choose", .function = choose},
    {.name = "mute", .function = mute},
    {.name = "package_folder", .function = package_folder},
    {.name = "subscribe", .function = native_subscribe},
    {.name = "take", .function = native_take},
    {.name = "stop", .function = native_stop},
    {.name = "unsubscribe", .function = native_unsubscribe},
    {.name = "open_count", .function = native_open_count},
    {.name = "read_count", .function = native_read_count},
    {.name = "close_count", .function = native_close_count},
    {.name = "begin_episode", .function = native_begin_episode},
    {.name = "end_episode", .function = native_end_episode},
};

py_object *mpyprof_native_module(void)
{
    if (!py.none && cpython_find() != CPYTHON_USABLE)
        return NULL;
    c_calls_ignore(methods, COUNT_OF(methods));
    py_object *module = py.PyModule_New("_mpyprof");
    for (size_t i = 0; i < COUNT_OF(methods) && module; i++) {
        py_object *function;
        if (i < METHODS_OF_TEXT)
            function = py.PyDescr_NewMethod(py.text_type, &methods[i]);
        else
            function = cpython_new_function(&methods[i]);
        if (function)
            py.PyDict_SetItemString(py.PyModule_GetDict(module), methods[i].name, function);
        cpython_succeeded(function);
    }
    return module;
}

void native_module_install(void)
{
    py_object *module = mpyprof_native_module();
    py_object *globals = NULL;
    if (module)
        globals = cpython_run(finder_source, "<mpyprof>", "mpyprof.finder");
    if (globals)
        cpython_succeeded(
            py.PyObject_CallFunction(py.PyDict_GetItemString(globals, "install"), "O", module));
    py.Py_DecRef(globals);
    cpython_succeeded(module);
}
