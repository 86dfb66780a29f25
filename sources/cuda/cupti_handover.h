/*
 * This module hears when the program wants CUPTI for a profiler of its own, and passes that
 * profiler's calls on.
 */
#pragma once

/* From now on, `give_up` is called before any call by which someone else begins to use CUPTI. */
void cupti_handover_watch(void (*give_up)(void));
