/*
 * This module reads the state of a rank's processes when its record ended: its own exception, and
 * its children.
 */
#pragma once

#include "analysis/lines/own_code.h"
#include "format/process_ending.h"

/* An ending says how a process ended, or that it had not. */
struct ending {
    enum process_state state;
    int64_t code;                            /* the exit status or the signal */
    const struct function_profile *function; /* the user's that was running, or NULL */
    const struct function_profile *site;     /* its last line, or NULL */
    bool site_is_sampled;
    double ago_s; /* before the rank's record ends; negative if it outlived the record */
    struct uncaught_exception exception;
};

typedef ARRAY(const struct function_profile *) call_stack; /* outermost first */

struct child_thread {
    bool is_main;
    bool runs_own_code;
    call_stack stack;
    double since_s;                      /* in the innermost call */
    const struct function_profile *line; /* of the program's own, or NULL */
    bool is_blocked;                     /* it is blocked on that line */
};

/* A role says what a child means for a hang. The roles run from the most telling to the least. */
enum child_role {
    CHILD_FAILED,  /* it died, or raised an exception */
    CHILD_BUSY,    /* it is alive, and none of the next two */
    CHILD_IDLE,    /* a pool's worker that waits for a task */
    CHILD_STOPPED, /* it exited or was terminated within the program's own code */
    CHILD_HELPER,  /* a library's own server, such as the resource tracker */
    CHILD_DONE,
};

struct child {
    int64_t pid;
    int64_t count; /* more than 1 for children that were folded; the pid is then the latest's */
    struct ending ending;
    enum child_role role;
    ARRAY(struct child_thread) threads; /* those with calls running; the main one is first */
};

struct family {
    struct ending own; /* all zero unless the rank's script raised an exception */
    ARRAY(struct child) children;
};

static inline bool ending_has_exception(const struct ending *ending)
{
    return ending->exception.type[0];
}

/* On failure the trace says why. Free `family` either way. */
bool family_read(struct family *family, const struct profile *profile, const struct own_code *own,
                 int64_t rank);
void family_free(struct family *family);

bool child_runs_own_code(const struct child *child);
/* These hashes are equal for children, or threads, that can be shown as one. */
uint64_t child_likeness(const struct child *child);
uint64_t child_thread_likeness(const struct child_thread *thread);
