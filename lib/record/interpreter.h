/*
 * This header lists what the recorder and the other sources ask of the interpreter. Each function
 * is NULL until an interpreter has been attached.
 */
#pragma once

#include "lib/record/tracks/track.h"

/* What a thread is doing when it first calls the recorder after a pause. */
enum resuming {
    RESUMING_WITHOUT_GIL,
    RESUMING_WITH_GIL,
    RESUMING_AT_ENTRY /* of the innermost frame */
};

struct python_frame {
    uintptr_t code;
    uintptr_t instruction;
    uintptr_t c_address; /* within the evaluator's frame on the C stack; 0 if that is not known */
    uintptr_t address;
    uint32_t place; /* once named: its function and, above that, its line; 0 if it is not to show */
    uint16_t copy;  /* which copy of the bytecode it runs */
    uint16_t function; /* once named, if some calls go unheard; 0 if it is not to show */
    bool generator;
    bool is_own; /* once named: the program's code, and not a library's */
};

enum { PYTHON_STACK_FRAMES = 768, PYTHON_WINDOW_BYTES = 4096 + 128 };

/* The innermost frame comes first. Of a stack that is too deep, the middle is left out. */
struct python_stack {
    size_t count;
    size_t reads; /* how many system calls it took */
    struct python_frame frames[PYTHON_STACK_FRAMES];
    _Alignas(8) char window[PYTHON_WINDOW_BYTES]; /* the reader's */
};

enum { SITE_NOT_KNOWN = SPOOL_MAX_FUNCTIONS };

/* None of these needs the GIL. */
struct interpreter {
    /* The line that this thread is running, as a function of the kind FUNCTION_LINE, or 0. */
    uint32_t (*site)(void);
    /* As `site`, but the innermost line that is not in a library, if there is one. */
    uint32_t (*own_site)(void);
    /*
     * These three are the steps of own_site. The first two take no lock, and give SITE_NOT_KNOWN
     * and 0 at worst.
     */
    uint32_t (*known_own_site)(void);
    int (*own_line)(char *file, size_t size);
    uint32_t (*site_of_line)(const char *file, int line);
    /* Continues the running calls, outermost first, with pause_continue_regions before each. */
    void (*continue_calls)(struct track *track, enum resuming resuming, int64_t since_ticks);
    void (*follow_pause)(void);
    /*
     * Adds the calling thread's frames as sampled nodes under the track's innermost call. It
     * returns the innermost of those nodes, or 0.
     */
    uint32_t (*caller_node)(struct track *track);

    /* These work as in counted_calls.h, with the live calls found from the thread's frames. */
    void (*raise_counted)(struct track *track, uint32_t entering, int64_t since_ticks);
    void (*lower_counted)(struct track *track);
    void (*end_counted)(struct track *track, uint32_t live);
    uint32_t (*counted_node)(const struct track *track);

    /*
     * These open and close the windows of windows.h. The first is for the sampler, and the second
     * may be NULL.
     */
    void (*open_window)(void);
    void (*close_window)(void);

    /*
     * The sampler calls these. They trust no pointer, since the thread may be at any instruction.
     */
    bool (*is_starting)(void);
    void (*list_threads)(void (*visit)(int thread_id, uintptr_t descriptor, uintptr_t state));
    void (*read_stack)(uintptr_t state, struct python_stack *stack); /* safe in a signal handler */
    /*
     * This allows one caller at a time. Unless stacks are sampled, only the program's own frames
     * get places.
     */
    void (*name_stack)(struct python_stack *stack);
    uintptr_t (*gil_holder)(void); /* the Python state of the thread that has the GIL, or 0 */
    uintptr_t evaluator;           /* where the C function that runs bytecode begins */
    uintptr_t evaluator_end;       /* and where it ends */

    /*
     * The sampler sets these two. While it has captures to name, name_captured must be called
     * before any code object dies.
     */
    _Atomic int unnamed_captures;
    void (*name_captured)(void);
};

extern HIDDEN struct interpreter interpreter;
