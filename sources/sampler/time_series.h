/*
 * This module keeps in the spool when each line of the program's own ran, and how the machine
 * treated the job's thread meanwhile. It also counts that thread's outermost recurring calls, of
 * which one is likely to mark the steps, since a thinned timeline lacks most of those calls. The
 * report's charts and the search for slowdowns rest on these series. Only the sampler's thread may
 * call.
 */
#pragma once

#include "format/spool_format.h"

void time_series_start(void);
/* Adds the `ticks` before `end_ticks` to a thread's innermost line. */
void time_series_charge_line(const struct spool_line_sample *row, enum sample_state state,
                             int64_t end_ticks, int64_t ticks);
/* A thread has just timed a fixed piece of work on its core. */
void time_series_note_probe(int thread_id, int64_t at_ticks, int64_t probe_ticks);
/* A thread has just been found within a node. */
void time_series_note_node(int thread_id, uint32_t node);
/*
 * This is called at every tick. A few times a second, it reads the counts of the recurring calls,
 * and the thread's waits for a core.
 */
void time_series_watch(int64_t now_ticks);
