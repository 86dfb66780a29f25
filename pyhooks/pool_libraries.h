/*
 * This module lists the libraries that have pools. To support another one, add a row to
 * `pool_libraries` in pool_libraries.c.
 *
 * A row names the library's function for each step in a pool's life (enum pool_step). As the module
 * is imported, each of those functions gets a tap (taps.h). At every call the tap reads facts (enum
 * pool_fact) by following paths (object_paths.h). A path begins with the position of an argument,
 * where `self` is 0, or with "r" for the result. It may go on with ".attribute", "[item]" and "()".
 * It cannot reach an argument that is passed by keyword.
 *
 * Suppose that the module `jobs` has a class Pool, whose threads each run `serve(queue)`, which
 * calls `task.run()` for each task that it finds in the queue. Its row is:
 *
 *     {.name = "jobs",
 *      .module = "jobs",
 *      .points = {[POOL_OPEN] = {.name = "Pool.__init__",
 *                                .facts = {[POOL_CHANNEL] = "0.queue"},
 *                                .is_read_after = true},
 *                 [POOL_SUBMIT] = {.name = "Pool.submit",
 *                                  .facts = {[POOL_CHANNEL] = "0.queue",
 *                                            [POOL_WORKERS] = "0.size"}},
 *                 [POOL_SERVE] = {.name = "serve", .facts = {[POOL_CHANNEL] = "0"}},
 *                 [POOL_RUN] = {.name = "Task.run", .facts = {[POOL_FUNCTION] = "0.function"}}}},
 *
 * Whatever a row leaves out, or a release of the library lacks, stays unknown. A wrong name or path
 * gives no error, so check a new row on a program whose tasks are known.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each step's comment says what its function does, and which facts are read there. */
enum pool_step {
    /* Makes a pool. Facts: channel, workers. A pool that spans ranks may do without this step. */
    POOL_OPEN,
    /* Hands the pool work. Facts: channel, workers, key, bytes. */
    POOL_SUBMIT,
    /* A second function that hands the pool work, with the facts of POOL_SUBMIT. */
    POOL_SUBMIT_AGAIN,
    /* Is a worker's loop, and makes the calling thread a member of the pool. Facts: channel. */
    POOL_SERVE,
    /*
     * Returns the next task. It is a method of one of the loop's arguments, so its name is bare, as
     * in "get", its channel is that argument's position, and its other paths count no `self`.
     * Facts: channel, key, function, chunk, bytes, inputs.
     */
    POOL_TAKE,
    /*
     * Sends the result back, and so ends the task. It is a method like POOL_TAKE. Facts: channel.
     */
    POOL_GIVE,
    /*
     * Runs one task, and takes the place of POOL_TAKE and POOL_GIVE. Its facts are those of
     * POOL_TAKE, but they cannot come from the result. It needs a channel only without POOL_SERVE.
     */
    POOL_RUN,
    POOL_STEPS
};

enum pool_fact {
    /*
     * What the pool is known by, which all steps must lead to. For threads it is any one object,
     * such as their queue. For processes it is a multiprocessing queue, whose pipe they share. With
     * POOL_SPANS_RANKS it is the scheduler's address, and a library without one has a single pool.
     */
    POOL_CHANNEL,
    POOL_WORKERS,  /* how many workers the pool has */
    POOL_KEY,      /* what a submission shares with its tasks; without it, tasks start in order */
    POOL_FUNCTION, /* the callable that the task runs; `pool_wrappers` leads into wrappers */
    POOL_CHUNK,    /* the arguments that go with the function, if it runs a chunk of calls */
    POOL_BYTES,    /* the size of the task's message: a number, or a list of buffers */
    POOL_INPUTS,   /* the keys of the tasks whose results this task needs */
    POOL_FACTS
};

/* A point is the function that a library has for one step. */
struct pool_point {
    /*
     * It is "function" or "Class.method", and must be written in Python. NULL leaves the step out.
     */
    const char *name;
    const char *facts[POOL_FACTS]; /* the path to each fact, or NULL */
    /*
     * The module, if it is not the library's. The two names must begin with the same two letters.
     */
    const char *module;
    /*
     * Whether the facts are there only once the call has returned. It is for opening and
     * submitting.
     */
    bool is_read_after;
};

struct pool_library {
    const char *name;   /* as the user is to see it, in at most 23 bytes */
    const char *module; /* the full name of the module that defines the functions */
    uint32_t flags;     /* POOL_SPANS_RANKS and POOL_RUNS_GRAPHS, from format/vocabulary.h */
    int first_python;   /* the lowest minor version that the row is for, or 0 for any */
    int last_python;    /* the highest minor version, or 0 for any */
    struct pool_point points[POOL_STEPS];
    /*
     * A notebook's cell may use a pool whose loops began before it. This path leads to the channel
     * from the frame that calls POOL_RUN, which stands as "r". It may be NULL.
     */
    const char *channel_in_loop;
};

/*
 * A wrapper is a callable that only passes the call on. Its row has its class's name, and the path
 * to its callee from the wrapper, which stands as "r".
 */
struct pool_wrapper {
    const char *type;
    const char *path;
};

enum { MOST_POOL_LIBRARIES = 16, MOST_POOL_WRAPPERS = 16 };

/* Each table ends with a row of zeros, so it holds one row fewer than its size. */
extern const struct pool_library pool_libraries[MOST_POOL_LIBRARIES];
extern const struct pool_wrapper pool_wrappers[MOST_POOL_WRAPPERS];
/* Whether a function of this name runs a chunk of calls. */
bool pool_libraries_runs_chunk(const char *name);
