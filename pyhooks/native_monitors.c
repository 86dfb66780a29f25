/* This file hands the records of a subscription to the Python package's monitors. */
#include "lib/record/names/functions.h"
#include "lib/record/recorder.h"
#include "lib/record/source.h"
#include "lib/record/subscriptions.h"
#include "pyhooks/native_module.h"

enum { BATCH_RECORDS = 128 };

static int subscriber_in(py_object *const *arguments, ssize_t count)
{
    if (count != 1)
        return -1;
    return (int)py.PyLong_AsLong(arguments[0]);
}

/* Takes topics and a capacity. */
PY_BUILTIN(native_subscribe)
{
    int subscriber = -1;
    if (count == 2)
        subscriber = subscriptions_add((unsigned)py.PyLong_AsLong(arguments[0]),
                                       (size_t)py.PyLong_AsLong(arguments[1]));
    py.PyErr_Clear();
    sources_notify(ON_LIBRARY_LOADED);
    return py.Py_BuildValue("i", subscriber);
}

static py_object *decode(const char *text)
{
    if (!text)
        return cpython_none();
    return py.PyUnicode_DecodeUTF8(text, (ssize_t)strlen(text), "surrogateescape");
}

static py_object *as_tuple(const struct subscription_record *record, const struct clock_map *clock)
{
    char name[SPOOL_NAME_BYTES];
    functions_copy_name(record->function, name, sizeof name);
    const struct envelope *envelope = &record->envelope;
    return py.Py_BuildValue("(iNLLiiLNiiiLii(iii)L(LLL))", record->topic, decode(name),
                            (long long)clock_map_apply(clock, record->start_ticks),
                            (long long)clock_map_apply(clock, record->end_ticks), spool->rank,
                            record->thread_id, (long long)record->id, decode(record->communicator),
                            envelope->kind, envelope->peer, envelope->tag,
                            (long long)envelope->bytes, record->within_call, record->kernel_type,
                            record->shape.m, record->shape.n, record->shape.k,
                            (long long)record->shape.flops, (long long)record->device - 1,
                            (long long)record->stream - 1, (long long)record->correlation);
}

/* Returns some records, with times on CLOCK_MONOTONIC, and the drops since the last call. */
PY_BUILTIN(native_take)
{
    struct subscription_record records[BATCH_RECORDS];
    int64_t dropped = 0;
    size_t taken =
        subscriptions_take(subscriber_in(arguments, count), records, BATCH_RECORDS, &dropped);
    struct clock_pair now = clock_read_pair();
    struct clock_map clock = {.ticks = now.ticks,
                              .ns = now.ns,
                              .ns_per_tick =
                                  taken ? clock_pairs_ns_per_tick(spool->first, now) : 0};
    py_object *list = py.PyList_New(0);
    for (size_t i = 0; i < taken && list; i++) {
        py_object *tuple = as_tuple(&records[i], &clock);
        if (!tuple || py.PyList_Append(list, tuple) != 0)
            dropped++;
        cpython_succeeded(tuple);
    }
    if (!list)
        return NULL;
    return py.Py_BuildValue("(NL)", list, (long long)dropped);
}

PY_BUILTIN(native_stop)
{
    sources_notify(ON_FLUSH);
    subscriptions_stop(subscriber_in(arguments, count));
    return cpython_none();
}

PY_BUILTIN(native_unsubscribe)
{
    return py.Py_BuildValue("L", (long long)subscriptions_remove(subscriber_in(arguments, count)));
}
