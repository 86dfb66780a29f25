/*
 * When the thread that started the job had no core. The kernel gives only totals, and a rank spins
 * in MPI, so the thread's processor time is also read where a long stretch within communication, or
 * between such calls, ends. Short stretches make no system call.
 */
#pragma once

#include "common/compiler.h"

#include <stdbool.h>
#include <stdint.h>

extern HIDDEN int64_t off_core_long_ticks;
/* Further work for the end of a long stretch, or NULL. */
extern HIDDEN void (*off_core_on_long)(void);

/* Begins, or begins anew, for the calling thread. */
void off_core_start(void);
/* Only the first call after a start counts. */
void off_core_stop(void);
/* Keeps errno. */
void off_core_note_long(int64_t start_ticks, int64_t end_ticks, bool communicated);

ALWAYS_INLINE void off_core_note(int64_t start_ticks, int64_t end_ticks, bool communicated)
{
    if (UNLIKELY(end_ticks - start_ticks >= off_core_long_ticks))
        off_core_note_long(start_ticks, end_ticks, communicated);
}
