/*
 * This module tells a source about long stretches of a thread's time. A stretch is one
 * communication call, or the time between two of them. A short stretch costs one comparison.
 */
#pragma once

#include "common/compiler.h"

#include <stdbool.h>
#include <stdint.h>

/* The source that listens, sources/off_core/, sets both fields. */
struct long_stretches {
    int64_t shortest_ticks; /* INT64_MAX until a source listens */
    /* This runs on the stretch's thread, as the stretch ends. It must keep errno. */
    void (*on_end)(int64_t start_ticks, int64_t end_ticks, bool communicated);
};

extern HIDDEN struct long_stretches long_stretches;

ALWAYS_INLINE void long_stretches_check(int64_t start_ticks, int64_t end_ticks, bool communicated)
{
    if (UNLIKELY(end_ticks - start_ticks >= long_stretches.shortest_ticks))
        long_stretches.on_end(start_ticks, end_ticks, communicated);
}
