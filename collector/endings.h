/* This module works out how a rank's processes ended, and at which line of the program's own. */
#pragma once

#include "collector/process.h"

/* Where a thread was when its record ended. */
struct last_place {
    uint32_t function; /* the innermost of the program's own, or 0 */
    uint32_t site;     /* the line in which it was last sampled during that call, or 0 */
    bool is_blocked;   /* in that sample */
};

struct last_place endings_last_place(const struct process *process,
                                     const struct process_track *track);

/*
 * Returns the ending of a process that is no fold. Set `has_ended` if the process is known to have
 * ended.
 */
struct process_ending endings_of(const struct process *process, bool has_ended);

/* Returns the ending of a fold's children at this offset, or NULL. */
struct process_ending *endings_folded_at(const struct process *fold, uint32_t offset);

/* Marks the functions and lines that the endings name as needed. Call it once after loading. */
void endings_prepare(struct process *process);
