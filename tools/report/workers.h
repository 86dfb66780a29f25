/*
 * This module finds the workers among one rank's threads, and prints their tasks for the timeline's
 * rows.
 */
#pragma once

#include "analysis/timeline/events.h"
#include "tools/report/report.h"

/*
 * Returns whether each of the rank's `count` threads ran tasks, or NULL when out of memory. The
 * caller frees the array.
 */
bool *report_find_workers(const struct report *report, int64_t rank, size_t count);
/* Prints a worker's name and tasks. Tasks that are shorter than the resolution share a block. */
void report_print_worker(struct report *report, const struct thread *thread, int64_t resolution_ns);
