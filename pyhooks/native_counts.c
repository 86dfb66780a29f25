/* This file hands the running totals to the Python package's count(). */
#include "lib/loader/loaded_objects.h"
#include "lib/process/clock.h"
#include "lib/record/tracks/block_counts.h"
#include "pyhooks/hooks.h"
#include "pyhooks/native_module.h"

/* Takes the names of further events. Returns None, or why they cannot be counted. */
PY_BUILTIN(native_open_count)
{
    const char *names = "";
    if (count == 1)
        names = py.PyUnicode_AsUTF8(arguments[0]);
    struct failure failure = {""};
    if (!names)
        return NULL;
    if (!block_counts_open(names, &failure))
        return py.PyUnicode_DecodeFSDefault(failure.text);
    loaded_objects_redo_changes();
    extensions_follow();
    return cpython_none();
}

/*
 * Returns (name, role, value) for each event, whether they are emulated and of all threads, their
 * note, the time, and the kernels' totals.
 */
PY_BUILTIN(native_read_count)
{
    struct block_reading reading;
    block_counts_read(&reading);
    py_object *events = py.PyList_New(0);
    for (int i = 0; i < reading.events.count && events; i++) {
        py_object *event = py.Py_BuildValue("(siL)", reading.events.names[i],
                                            reading.events.roles[i], reading.values[i]);
        if (event)
            py.PyList_Append(events, event);
        cpython_succeeded(event);
    }
    return py.Py_BuildValue("(NiiNLLLL)", events, reading.emulated, reading.all_threads,
                            py.PyUnicode_DecodeFSDefault(reading.events.note),
                            (long long)clock_ticks(), (long long)reading.model_flops,
                            (long long)reading.kernel_calls, (long long)reading.kernel_ticks);
}

PY_BUILTIN(native_close_count)
{
    block_counts_close();
    return cpython_none();
}
