/*
 * This module follows a thread that runs several stacks in turn, as greenlets do. A stack's calls
 * are timed only while it runs. Regions belong to the thread, so other stacks run within them. Both
 * functions need the GIL.
 */
#pragma once

#include "lib/record/tracks/track.h"

/* Ends the running calls. `stack` is any address that tells it from the thread's other stacks. */
void stack_switch_leave(struct track *track, const void *stack);
/* Continues the open regions, and the calls that the interpreter is running now. */
void stack_switch_enter(struct track *track, const void *stack);
