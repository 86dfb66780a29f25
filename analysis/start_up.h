/* The functions whose own time lies nearly all before the runtime begins. */
#pragma once

#include "analysis/profile.h"

/* By function, for the caller to free; NULL on a failure, which the trace then holds. */
bool *start_up_find(const struct profile *profile);
