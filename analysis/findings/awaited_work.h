/*
 * A slow rank that is blocked is not the cause of the waiting. The cause is the thread, child or
 * coroutine that the rank waits for.
 */
#pragma once

#include "analysis/findings/excess.h"

/* In a rank's other threads and children, the function with `least_s` more than in `baseline`'s. */
struct user_line awaited_work_find(struct user_lines *lines, int64_t rank, int64_t baseline,
                                   struct interval when, double least_s);

/* If the slow rank is blocked, this sets the excess's blocked line and moves its cause. */
void awaited_work_follow(struct excess *excess, const struct evidence *evidence);
