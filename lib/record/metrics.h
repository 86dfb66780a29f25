/* Named sums on a call path and line, such as the bytes allocated there. Any thread may call. */
#pragma once

#include "lib/record/span.h"

/* `name` must be a constant. Nothing is added for an origin that was not being recorded. */
void metric_add(struct origin origin, const char *name, int64_t delta);
