/*
 * This module recognises an imbalance that comes from the cores' speeds, and not from the code. A
 * core that is throttled, or whose sibling thread is busy, takes longer for the same work.
 */
#pragma once

#include "analysis/findings/excess.h"

/* Sets the excess's `is_slow_cores` and `core_speed`, and may raise its `doubt`. */
void slow_cores_judge(struct excess *excess, const struct evidence *evidence);
