/* This module puts CUPTI's activity records on a track for each stream. Any thread may call. */
#pragma once

#include "sources/cuda/cupti_abi.h"

#include <stdbool.h>

/* The buffer stays the caller's. */
cupti_buffer_return activity_read_buffer;

/* Tells the monitors of regions whose work has ended: of all, or of those that have gone quiet. */
void activity_publish_ranges(bool all);

/* Buffers that come later are passed over. */
void activity_stop(void);

void activity_leave_parent(void);
