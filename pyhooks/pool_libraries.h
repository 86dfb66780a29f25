/*
 * What is known of the libraries that have pools. A library is one row, which names the functions
 * that get taps (taps.h), and gives paths (object_paths.h) from their calls to the facts of a task.
 * Whatever a row leaves out, or a release of the library lacks, stays unknown.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum pool_step {
    POOL_OPEN,         /* makes a pool */
    POOL_SUBMIT,       /* hands it work */
    POOL_SUBMIT_AGAIN, /* another function that does so */
    POOL_SERVE,        /* a worker's loop */
    POOL_TAKE,         /* a method of one of that loop's arguments, which returns the next task */
    POOL_GIVE,         /* likewise, a method that sends the result back */
    POOL_RUN,          /* runs one task, in a library that has no need of those two */
    POOL_STEPS
};

enum pool_fact {
    /*
     * What the pool is known by: its queue, or the address of its scheduler. A library without one
     * has a single pool. For POOL_TAKE and POOL_GIVE it is the argument of the worker's loop.
     */
    POOL_CHANNEL,
    POOL_WORKERS,
    POOL_KEY, /* that a submission shares with its tasks. Without one, tasks start in order */
    POOL_FUNCTION,
    POOL_CHUNK,  /* the arguments that go with that function, if it runs a chunk of calls */
    POOL_BYTES,  /* a number, or a list of buffers */
    POOL_INPUTS, /* the keys of the tasks whose results it needs */
    POOL_FACTS
};

struct pool_point {
    const char *name;
    const char *facts[POOL_FACTS];
    const char *module; /* if it is not the library's */
    bool is_read_after; /* the call must have returned before the facts are there */
};

struct pool_library {
    const char *name;
    const char *module;
    uint32_t flags;   /* enum pool_flag */
    int first_python; /* the minor versions that the row is for; 0 sets no limit */
    int last_python;
    struct pool_point points[POOL_STEPS];
    /* For a pool that is older than the episode: the path from the frame of its worker's loop. */
    const char *channel_in_loop;
};

/* A callable that only passes the call on, by its class's name, and the path to its callee. */
struct pool_wrapper {
    const char *type;
    const char *path;
};

enum { MOST_POOL_LIBRARIES = 16, MOST_POOL_WRAPPERS = 16 };

/* Each ends with a row of zeros. */
extern const struct pool_library pool_libraries[MOST_POOL_LIBRARIES];
extern const struct pool_wrapper pool_wrappers[MOST_POOL_WRAPPERS];
/* Whether a function of this name runs a chunk of calls. */
bool pool_libraries_runs_chunk(const char *name);
