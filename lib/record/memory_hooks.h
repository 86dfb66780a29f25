/*
 * This header lists what the other sources ask of the memory source (sources/memory/), which
 * defines `memory_hooks`. Only sources may use it, since the commands have the recorder without any
 * source. None of these functions is safe in a signal handler.
 */
#pragma once

#include "lib/record/span.h"

struct memory_hooks {
    /* The sampler has seen that a thread has run since the last tick. */
    void (*note_run)(int thread_id);
    /* The sampler has found a thread in this line. */
    void (*note_line)(int thread_id, struct origin origin, bool is_running);
    /*
     * Reads the resident size, if it was last read `stale_ns` ago or more. Growth that no thread's
     * line explains goes to `running`, which may be empty.
     */
    void (*read)(struct origin running, int64_t stale_ns);
    /*
     * Measures the process together with its descendants, if that is due. The sampler's thread
     * calls it after each tick. It returns the processor time that it took.
     */
    int64_t (*look_at_family)(void);
};

extern HIDDEN const struct memory_hooks memory_hooks;
