/* This file records each garbage collection as a call, through a callback in gc.callbacks. */
#include "lib/record/names/functions.h"
#include "lib/record/span.h"
#include "pyhooks/hooks.h"

static uint32_t collection;

static PY_BUILTIN(on_collection)
{
    struct track *track = count > 0 ? recorder_current_track : NULL;
    if (track && py.PyUnicode_CompareWithASCIIString(arguments[0], "start") == 0)
        call_tree_enter(track, collection | span_site() << SPOOL_FUNCTION_BITS, &collection);
    else if (track)
        call_tree_end(track, call_tree_find(track, collection));
    return cpython_none();
}

void gc_hook_install(void)
{
    static struct py_method method = {.name = "mpyprof_collection", .function = on_collection};
    collection = functions_intern(FUNCTION_PYTHON, GARBAGE_COLLECTION_NAME, "", 0, "gc");

    py_object *modules = py.PyImport_GetModuleDict();
    bool was_imported = py.PyDict_GetItemString(modules, "gc");
    py_object *gc = py.PyImport_ImportModule("gc");
    py_object *callbacks = cpython_attribute(gc, "callbacks");
    py_object *function = NULL;
    if (callbacks)
        function = cpython_new_function(&method);
    if (function)
        py.PyList_Append(callbacks, function);
    if (gc && !was_imported)
        py.PyDict_DelItemString(modules, "gc");
    py.Py_DecRef(function);
    py.Py_DecRef(callbacks);
    py.Py_DecRef(gc);
}
