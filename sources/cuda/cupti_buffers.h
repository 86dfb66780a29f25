/*
 * This module lends CUPTI the buffers into which it writes its records. Any thread may call.
 *
 * A flush withholds every buffer that has an unfinished record, and a forced flush returns such a
 * record without times and never again. A busy GPU always has unfinished work, so finished work
 * comes out only in buffers that are full. Each buffer therefore takes no more records than the GPU
 * has lately finished between two flushes.
 */
#pragma once

#include "sources/cuda/cupti_abi.h"

cupti_buffer_request cupti_buffers_request;

/* Frees a buffer that has been read. */
void cupti_buffers_release(uint8_t *buffer, size_t size_bytes, size_t used_bytes);

/* The thread that flushes calls this once in each period, to size the next buffers. */
void cupti_buffers_end_period(void);
