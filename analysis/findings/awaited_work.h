/*
 * This module finds the thread, child or coroutine that a slow rank waits for. A slow rank that is
 * blocked is not itself the cause of the other ranks' waiting.
 */
#pragma once

#include "analysis/findings/excess.h"

/*
 * Finds the function that takes at least `least_s` longer in the other threads and children of
 * `rank` than in those of `baseline`.
 */
struct user_line awaited_work_find(struct user_lines *lines, int64_t rank, int64_t baseline,
                                   struct interval when, double least_s);

/* If the slow rank is blocked, this sets the excess's blocked line and moves its cause. */
void awaited_work_follow(struct excess *excess, const struct evidence *evidence);
