/*
 * This file is the event source of pools. As a library of pool_libraries.h is imported, it puts
 * taps on the library's functions, and those fill the task log. A program that imports none pays
 * for a look at each module's name.
 */
#include "common/text.h"
#include "lib/record/episode.h"
#include "lib/record/recorder.h"
#include "lib/record/source.h"
#include "lib/record/task_log.h"
#include "pyhooks/call_sites.h"
#include "pyhooks/frames.h"
#include "pyhooks/object_paths.h"
#include "pyhooks/pool_libraries.h"
#include "pyhooks/taps.h"
#include "pyhooks/task_functions.h"

#include <errno.h>
#include <sys/stat.h>

/* A point of a library's row, made ready for use. */
struct point {
    const struct pool_library *library;
    const struct pool_point *row;
    struct point *siblings; /* by step */
    struct tap tap;
    struct tap argument_tap; /* for the argument that has the method of POOL_TAKE or POOL_GIVE */
    struct object_path paths[POOL_FACTS];
    struct object_path channel_in_loop;
};

struct call {
    py_object *arguments;
    py_object *result; /* or NULL */
};

typedef py_object *py_exec(py_object *, py_object *const *, ssize_t, py_object *keywords);

static py_exec *execute;
static bool is_following;
static bool is_prepared;
static struct point points[MOST_POOL_LIBRARIES][POOL_STEPS];
static struct object_path to_pipe;
static struct object_path to_received_bytes;

static THREAD_LOCAL struct task_log_worker worker;
/* Where the bytes that pass through this thread's pipes are added up, or NULL. */
static THREAD_LOCAL int64_t *piped_bytes;

static bool has_fact(const struct point *point, enum pool_fact fact)
{
    return point->row->facts[fact];
}

static py_object *read_fact(const struct point *point, enum pool_fact fact, struct call call)
{
    return object_path_follow(&point->paths[fact], call.arguments, call.result);
}

/*
 * take_number and take_bytes take over the reference, which may be NULL. take_number gives -1 for
 * no number.
 */
static int64_t take_number(py_object *object)
{
    int64_t number = -1;
    if (object && CPYTHON_TYPE(object) == py.integer_type)
        number = py.PyLong_AsLong(object);
    cpython_succeeded(object);
    return number;
}

static int64_t take_bytes(py_object *object)
{
    if (!object || !cpython_type_is(CPYTHON_TYPE(object), "list"))
        return take_number(object);
    int64_t bytes = 0;
    for (ssize_t i = 0; i < py.PyList_Size(object); i++) {
        py_object *view = py.PyMemoryView_FromObject(py.PyList_GetItem(object, i));
        py.PyErr_Clear();
        if (view)
            bytes += cpython_integer_attribute(view, "nbytes");
        py.Py_DecRef(view);
    }
    py.Py_DecRef(object);
    return bytes;
}

/* Returns a number that is the same in every process, which Python's own hash of a text is not. */
static int64_t key_of(py_object *key)
{
    uint64_t hash = 0;
    if (CPYTHON_TYPE(key) == py.integer_type)
        return py.PyLong_AsLong(key);
    if (CPYTHON_TYPE(key) == py.text_type)
        hash = hash_text(0, py.PyUnicode_AsUTF8(key));
    for (ssize_t i = 0; CPYTHON_TYPE(key) == py.tuple_type && i < py.PyTuple_Size(key); i++)
        hash = hash_add(hash, (uint64_t)key_of(py.PyTuple_GetItem(key, i)));
    return (int64_t)(hash >> 1);
}

/* Takes over the reference. */
static int64_t take_key(py_object *key)
{
    int64_t number = -1;
    if (key)
        number = key_of(key);
    cpython_succeeded(key);
    return number;
}

/* Clients and workers may spell their scheduler's host differently, so only its port counts. */
static uint64_t handle_of(const struct point *point, py_object *channel)
{
    if (!(point->library->flags & POOL_SPANS_RANKS))
        return (uintptr_t)channel;
    const char *address = "";
    if (channel && CPYTHON_TYPE(channel) == py.text_type)
        address = py.PyUnicode_AsUTF8(channel) ?: "";
    return hash_text(hash_text(0, point->library->name), strrchr(address, ':'));
}

/* All processes that share a pipe see one inode, however they were started. Returns 0 for none. */
static uint64_t id_of_pipe(py_object *channel)
{
    int64_t descriptor = take_number(object_path_follow(&to_pipe, NULL, channel));
    struct stat status;
    if (descriptor < 0 || fstat((int)descriptor, &status) != 0)
        return 0;
    return hash_add(status.st_dev, status.st_ino);
}

/* The id is 0 for a pool of threads. */
static struct spool_pool describe_pool(const struct point *point, py_object *channel)
{
    struct spool_pool pool = {.flags = point->library->flags};
    TEXT_SET(pool.library, "%s", point->library->name);
    if (pool.flags & POOL_SPANS_RANKS)
        pool.id = handle_of(point, channel);
    else
        pool.id = id_of_pipe(channel);
    if (!pool.id)
        pool.flags |= POOL_OF_THREADS;
    return pool;
}

static void note_pool(const struct point *point, struct call call)
{
    py_object *channel = read_fact(point, POOL_CHANNEL, call);
    if (!channel)
        return;
    struct spool_pool pool = describe_pool(point, channel);
    if (has_fact(point, POOL_WORKERS))
        pool.workers = (int32_t)take_number(read_fact(point, POOL_WORKERS, call));
    task_log_open(handle_of(point, channel), pool);
    py.Py_DecRef(channel);
}

/* Returns 0 in a thread that runs none of the program's own code, such as one of the pool's. */
static uint32_t submitting_site(void)
{
    struct place place;
    for (bool found = frames_innermost(&place); found; found = frames_caller(&place))
        if (!call_sites_is_library(place.code))
            return interpreter.own_site();
    return 0;
}

/* A graph is submitted with the keys of the results that are wanted of it. */
static void submit_each(uint64_t handle, struct spool_submission submission, py_object *keys)
{
    py_object *iterator = py.PyObject_GetIter(keys);
    for (py_object *key; iterator && (key = py.PyIter_Next(iterator));) {
        submission.key = take_key(key);
        task_log_submit(handle, submission, true);
        submission.bytes = 0;
    }
    cpython_succeeded(iterator);
}

static void note_submission(const struct point *point, struct call call)
{
    struct spool_submission submission = {0};
    if (has_fact(point, POOL_BYTES))
        submission.bytes = take_bytes(read_fact(point, POOL_BYTES, call));
    /* A library's function may also send messages that carry no work. */
    if (submission.bytes < 0)
        return;
    submission.site = submitting_site();
    submission.workers = (int32_t)take_number(read_fact(point, POOL_WORKERS, call));
    py_object *channel = read_fact(point, POOL_CHANNEL, call);
    uint64_t handle = handle_of(point, channel);
    bool may_be_earlier = episode_is_used && point->library->channel_in_loop;
    if (((point->library->flags & POOL_SPANS_RANKS) || may_be_earlier) && !task_log_find(handle))
        task_log_open(handle, describe_pool(point, channel));
    py.Py_DecRef(channel);
    py_object *key = read_fact(point, POOL_KEY, call);
    if (key && (point->library->flags & POOL_RUNS_GRAPHS)) {
        submit_each(handle, submission, key);
        py.Py_DecRef(key);
        return;
    }
    submission.key = take_key(key);
    task_log_submit(handle, submission, has_fact(point, POOL_KEY));
}

static void note_inputs(py_object *inputs)
{
    py_object *iterator = NULL;
    py_object *first = NULL;
    if (inputs)
        iterator = py.PyObject_GetIter(inputs);
    if (iterator)
        first = py.PyIter_Next(iterator);
    if (first) {
        worker.running.input_key = take_key(first);
        worker.running.inputs = (int32_t)py.PyObject_Size(inputs);
    }
    py.Py_DecRef(iterator);
    cpython_succeeded(inputs);
}

static void note_start(const struct point *point, struct call call)
{
    if (!worker.member)
        return;
    py_object *function = read_fact(point, POOL_FUNCTION, call);
    /* A graph also has tasks that only pass a value on. */
    if (!function && !(point->library->flags & POOL_RUNS_GRAPHS))
        return;
    py_object *chunk = read_fact(point, POOL_CHUNK, call);
    worker.running.function = task_functions_find(function, chunk);
    py.Py_DecRef(chunk);
    py.Py_DecRef(function);
    worker.running.key = take_key(read_fact(point, POOL_KEY, call));
    if (has_fact(point, POOL_BYTES))
        worker.running.bytes = take_bytes(read_fact(point, POOL_BYTES, call));
    if (has_fact(point, POOL_INPUTS))
        note_inputs(read_fact(point, POOL_INPUTS, call));
    task_log_begin(&worker);
}

/* Runs some work of ours within the program's, if this thread is recording. */
static void note(void (*work)(const struct point *, struct call), const struct point *point,
                 struct call call)
{
    int saved_errno = errno;
    if (recorder_track_when(RESUMING_WITH_GIL))
        work(point, call);
    py.PyErr_Clear();
    errno = saved_errno;
}

static py_object *call_and_note(const struct tap *tap, py_object *target, py_object *arguments,
                                py_object *keywords)
{
    const struct point *point = tap->context;
    void (*work)(const struct point *, struct call) = note_submission;
    if (point == &point->siblings[POOL_OPEN])
        work = note_pool;
    struct call call = {.arguments = arguments};
    if (!point->row->is_read_after)
        note(work, point, call);
    call.result = py.PyObject_Call(target, arguments, keywords);
    if (call.result && point->row->is_read_after)
        note(work, point, call);
    return call.result;
}

static py_object *receive_and_count(const struct tap *tap, py_object *target, py_object *arguments,
                                    py_object *keywords)
{
    (void)tap;
    py_object *result = py.PyObject_Call(target, arguments, keywords);
    if (result && piped_bytes)
        *piped_bytes += take_number(object_path_follow(&to_received_bytes, NULL, result));
    return result;
}

static py_object *count_and_send(const struct tap *tap, py_object *target, py_object *arguments,
                                 py_object *keywords)
{
    (void)tap;
    if (piped_bytes && py.PyTuple_Size(arguments) > 1) {
        *piped_bytes += py.PyObject_Size(py.PyTuple_GetItem(arguments, 1));
        py.PyErr_Clear();
    }
    return py.PyObject_Call(target, arguments, keywords);
}

/* Only a worker's process gets these taps. */
static void count_piped_bytes(void)
{
    static const struct tap receiving = {.handle = receive_and_count};
    static const struct tap sending = {.handle = count_and_send};
    py_object *module =
        py.PyDict_GetItemString(py.PyImport_GetModuleDict(), "multiprocessing.connection");
    py_object *globals = cpython_globals(module);
    if (!globals)
        return;
    taps_install(&receiving, globals, "Connection._recv_bytes");
    taps_install(&sending, globals, "Connection._send_bytes");
}

/* A worker joins during a pause too, since it will not pass here again. Takes over `channel`. */
static void join_pool(const struct point *point, py_object *channel)
{
    int saved_errno = errno;
    const struct track *track = recorder_own_track();
    bool is_member = worker.member && worker.member->id == handle_of(point, channel);
    if (track && !is_member) {
        struct spool_pool pool = describe_pool(point, channel);
        if (pool.flags & POOL_OF_THREADS)
            pool.id = task_log_find(handle_of(point, channel));
        else if (!(pool.flags & POOL_SPANS_RANKS))
            count_piped_bytes();
        if (pool.id)
            task_log_join(&worker, track, pool);
    }
    cpython_succeeded(channel);
    errno = saved_errno;
}

/* The worker's loop began before this episode, and is the caller of the task. */
static void join_earlier_pool(const struct point *point)
{
    worker = (struct task_log_worker){0};
    if (!point->library->channel_in_loop || recorder_has_stopped())
        return;
    py_object *find_frame = py.PySys_GetObject("_getframe");
    py_object *frame = NULL;
    if (find_frame)
        frame = py.PyObject_CallNoArgs(find_frame);
    py_object *channel = object_path_follow(&point->channel_in_loop, NULL, frame);
    cpython_succeeded(frame);
    if (channel)
        join_pool(point, channel);
}

static py_object *take_task(const struct tap *tap, py_object *target, py_object *arguments,
                            py_object *keywords)
{
    task_log_end(&worker);
    worker.running = (struct spool_task){0};
    piped_bytes = &worker.running.bytes;
    py_object *task = py.PyObject_Call(target, arguments, keywords);
    piped_bytes = NULL;
    if (task && task != py.none)
        note(note_start, tap->context, (struct call){.arguments = arguments, .result = task});
    return task;
}

/* The task is logged first, since the parent may kill the worker as soon as it has the result. */
static py_object *give_result(const struct tap *tap, py_object *target, py_object *arguments,
                              py_object *keywords)
{
    (void)tap;
    bool was_running = worker.member && worker.member->running_ticks;
    task_log_end(&worker);
    if (was_running && worker.latest)
        piped_bytes = &worker.latest->result_bytes;
    py_object *result = py.PyObject_Call(target, arguments, keywords);
    piped_bytes = NULL;
    return result;
}

static py_object *run_task(const struct tap *tap, py_object *target, py_object *arguments,
                           py_object *keywords)
{
    const struct point *point = tap->context;
    struct call call = {.arguments = arguments};
    /* A task that runs within another is a part of that one. */
    if (worker.member && worker.member->running_ticks)
        return py.PyObject_Call(target, arguments, keywords);
    if (has_fact(point, POOL_CHANNEL))
        join_pool(point, read_fact(point, POOL_CHANNEL, call));
    else if (episode_is_used && !(worker.member && worker.member->id))
        join_earlier_pool(point);
    worker.running = (struct spool_task){0};
    note(note_start, point, call);
    py_object *result = py.PyObject_Call(target, arguments, keywords);
    task_log_end(&worker);
    return result;
}

/*
 * Returns a new tuple, in which the queues of a worker's loop have taps; or NULL if the loop has no
 * such queue.
 */
static py_object *tap_queues(const struct point *siblings, py_object *arguments)
{
    ssize_t count = py.PyTuple_Size(arguments);
    py_object *tapped = NULL;
    if (has_fact(&siblings[POOL_TAKE], POOL_CHANNEL))
        tapped = py.PyTuple_New(count);
    for (ssize_t i = 0; tapped && i < count; i++) {
        py_object *argument = py.PyTuple_GetItem(arguments, i);
        py_object *queue = NULL;
        if (i == siblings[POOL_TAKE].paths[POOL_CHANNEL].argument)
            queue = taps_wrap(&siblings[POOL_TAKE].argument_tap, argument);
        else if (i == siblings[POOL_GIVE].paths[POOL_CHANNEL].argument)
            queue = taps_wrap(&siblings[POOL_GIVE].argument_tap, argument);
        if (!queue) {
            py.Py_IncRef(argument);
            queue = argument;
        }
        py.PyTuple_SetItem(tapped, i, queue);
    }
    py.PyErr_Clear();
    return tapped;
}

static py_object *serve(const struct tap *tap, py_object *target, py_object *arguments,
                        py_object *keywords)
{
    const struct point *point = tap->context;
    if (worker.member)
        return py.PyObject_Call(target, arguments, keywords);
    join_pool(point, read_fact(point, POOL_CHANNEL, (struct call){.arguments = arguments}));
    py_object *tapped = NULL;
    if (worker.member)
        tapped = tap_queues(point->siblings, arguments);
    py_object *result = py.PyObject_Call(target, tapped ?: arguments, keywords);
    py.Py_DecRef(tapped);
    task_log_end(&worker);
    worker = (struct task_log_worker){0};
    return result;
}

static void prepare_library(const struct pool_library *library, struct point *siblings)
{
    static tap_handler *const handlers[POOL_STEPS] = {
        [POOL_OPEN] = call_and_note,
        [POOL_SUBMIT] = call_and_note,
        [POOL_SUBMIT_AGAIN] = call_and_note,
        [POOL_SERVE] = serve,
        [POOL_TAKE] = take_task,
        [POOL_GIVE] = give_result,
        [POOL_RUN] = run_task,
    };
    for (enum pool_step step = 0; step < POOL_STEPS; step++) {
        struct point *point = &siblings[step];
        *point = (struct point){.library = library,
                                .row = &library->points[step],
                                .siblings = siblings,
                                .tap = {.handle = handlers[step], .context = point}};
        point->argument_tap.methods[0] =
            (struct tapped_method){.name = point->row->name, .tap = &point->tap};
        if (step == POOL_RUN)
            point->channel_in_loop = object_path_parse(library->channel_in_loop);
        for (enum pool_fact fact = 0; fact < POOL_FACTS; fact++)
            point->paths[fact] = object_path_parse(point->row->facts[fact]);
    }
    /* One argument may have both methods. */
    if (siblings[POOL_TAKE].paths[POOL_CHANNEL].argument ==
        siblings[POOL_GIVE].paths[POOL_CHANNEL].argument)
        siblings[POOL_TAKE].argument_tap.methods[1] = siblings[POOL_GIVE].argument_tap.methods[0];
}

static void prepare(void)
{
    for (size_t i = 0; pool_libraries[i].name; i++)
        prepare_library(&pool_libraries[i], points[i]);
    to_pipe = object_path_parse("r._reader.fileno()");
    to_received_bytes = object_path_parse("r.tell()");
    task_functions_start();
    is_prepared = true;
}

static bool is_for_this_python(const struct pool_library *library)
{
    return py.layout.minor >= library->first_python &&
           (!library->last_python || py.layout.minor <= library->last_python);
}

static bool may_name_library(const char *module)
{
    for (const struct pool_library *library = pool_libraries; library->name; library++)
        if (library->module[0] == module[0] && library->module[1] == module[1])
            return true;
    return false;
}

static void look_at_module(py_object *globals)
{
    py_object *name = py.PyDict_GetItemString(globals, "__name__");
    const char *module = "";
    if (name && CPYTHON_TYPE(name) == py.text_type)
        module = py.PyUnicode_AsUTF8(name);
    if (!module || !may_name_library(module))
        return;
    for (size_t i = 0; pool_libraries[i].name; i++) {
        const struct pool_library *library = &pool_libraries[i];
        for (enum pool_step step = 0; step < POOL_STEPS && is_for_this_python(library); step++) {
            const struct pool_point *row = &library->points[step];
            if (!row->name || step == POOL_TAKE || step == POOL_GIVE ||
                strcmp(row->module ?: library->module, module) != 0 ||
                py.PyInterpreterState_Get() != py.PyInterpreterState_Main())
                continue;
            if (!is_prepared)
                prepare();
            taps_install(&points[i][step].tap, globals, row->name);
        }
    }
}

/* Every module that is written in Python comes through exec. */
static py_object *execute_and_look(py_object *self, py_object *const *arguments, ssize_t count,
                                   py_object *keywords)
{
    py_object *result = execute(self, arguments, count, keywords);
    if (result && is_following && count == 2 && CPYTHON_TYPE(arguments[0]) == py.code_type &&
        cpython_type_is(CPYTHON_TYPE(arguments[1]), "dict")) {
        look_at_module(arguments[1]);
        py.PyErr_Clear();
    }
    return result;
}

static void forget_interpreter(void)
{
    is_following = false;
    is_prepared = false;
    taps_forget();
}

static void look_at_imported_modules(void)
{
    py_object *modules = py.PyDict_Values(py.PyImport_GetModuleDict());
    for (ssize_t i = 0; modules && i < py.PyList_Size(modules); i++) {
        py_object *module = py.PyList_GetItem(modules, i);
        if (cpython_type_is(CPYTHON_TYPE(module), "module"))
            look_at_module(py.PyModule_GetDict(module));
    }
    cpython_succeeded(modules);
}

static void follow_imports(void)
{
    if (is_following || !py.known)
        return;
    if (!execute)
        execute = (py_exec *)cpython_replace_builtin("builtins", "exec", (void *)execute_and_look);
    is_following = true;
    py.Py_AtExit(forget_interpreter);
    if (episode_is_used)
        look_at_imported_modules();
}

static void leave_parent(void)
{
    worker = (struct task_log_worker){0};
    piped_bytes = NULL;
    task_log_leave_parent();
}

const struct source pool_source = {
    {[ON_INTERPRETER_READY] = follow_imports, [ON_FORK] = leave_parent}};
