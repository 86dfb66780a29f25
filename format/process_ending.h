/* This header describes how a process ended, in the terms that the spool and the trace share. */
#pragma once

#include <stdint.h>

enum process_state {
    PROCESS_RUNNING = 0,  /* when its rank was last seen */
    PROCESS_EXITED = 1,   /* its code is the exit status */
    PROCESS_KILLED = 2,   /* its code is the signal */
    PROCESS_VANISHED = 3, /* nobody saw how it ended */
    PROCESS_REPLACED = 4, /* it called exec */
    PROCESS_STATE_COUNT
};

/* A spool's `wait_status` has this bit once it is known. The bits below it are those of wait(2). */
enum { WAIT_STATUS_KNOWN = 1 << 16 };

/* An exception that ended a process's script or task. There was none if the type is empty. */
struct uncaught_exception {
    char type[64];
    char message[160];
};

/* The end of one process. In a fold, it stands for several processes that ended alike. */
struct process_ending {
    uint32_t next; /* in a fold: the offset of another, or 0 */
    int32_t pid;   /* of the latest of those processes */
    uint32_t count;
    uint32_t state;
    int32_t code;
    uint32_t function;        /* the innermost of the program's own that was running, or 0 */
    uint32_t site;            /* the last line of the program's own, or 0 */
    uint32_t site_is_sampled; /* so the process may have gone on to another line */
    int64_t end_ticks;
    struct uncaught_exception exception;
};
