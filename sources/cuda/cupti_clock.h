/*
 * This module gives a profiler that takes CUPTI over the times of its own clock. Any thread may
 * call.
 *
 * CUPTI wants a clock to be registered before any activity is enabled, and we have enabled some.
 * After a later change it may leave a device's times on the old clock, or interpolate between the
 * two, and Kineto drops such records. So CUPTI keeps its clock, and we convert each buffer before
 * the profiler reads it.
 */
#pragma once

#include "sources/cuda/cupti_abi.h"

#include <stdbool.h>

/* Starts converting to `clock`. With NULL it stops. Returns the clock that it had, or NULL. */
cupti_clock *cupti_clock_set(cupti_clock *clock);

/* Whether we know where the times lie in records of this kind. */
bool cupti_clock_knows_kind(int kind);

/* Returns a function that converts a buffer and then passes it to `reader`. */
cupti_buffer_return *cupti_clock_wrap_reader(cupti_buffer_return *reader);
