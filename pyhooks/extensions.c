/*
 * This file looks at each extension module as it is imported, for kernels and for callables to
 * time.
 */
#include "pyhooks/hooks.h"

#include "lib/record/episode.h"
#include "lib/record/source.h"
#include "lib/record/tracks/block_counts.h"
#include "pyhooks/c_calls.h"

static py_object *(*execute)(py_object *module, py_object *extension);

/* Binding comes first, since a module may copy its imports into tables as it starts. */
static py_object *bind_and_execute(py_object *module, py_object *extension)
{
    /* Between episodes nothing is bound, unless a count is open. */
    if (!episode_is_used || !recorder_has_stopped() || kernel_totals.wanted)
        sources_notify(ON_LIBRARY_LOADED);
    py_object *result = execute(module, extension);
    if (result)
        greenlets_look_at(extension);
    if (result && c_calls_are_on)
        callable_types_search();
    return result;
}

void extensions_follow(void)
{
    if (!execute)
        execute = (__typeof__(execute))cpython_replace_builtin("_imp", "exec_dynamic",
                                                               (void *)bind_and_execute);
    greenlets_look_at(py.PyDict_GetItemString(py.PyImport_GetModuleDict(), GREENLETS_MODULE));
    sources_notify(ON_LIBRARY_LOADED);
}
