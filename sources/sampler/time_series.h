/*
 * Keeps in the spool when each line of the program's own ran, and how the machine treated the job's
 * thread meanwhile. The report's charts and the search for slowdowns rest on these. For the
 * sampler's thread.
 */
#pragma once

#include "format/spool_format.h"

void time_series_start(void);
/* Adds the `ticks` before `end_ticks` to a thread's innermost line. */
void time_series_charge_line(const struct spool_line_sample *row, enum sample_state state,
                             int64_t end_ticks, int64_t ticks);
/* A thread has just timed a fixed piece of work on its core. */
void time_series_note_probe(int thread_id, int64_t at_ticks, int64_t probe_ticks);
/* At every tick. A few times a second, it reads how long the job's thread has waited for a core. */
void time_series_watch_queue(int64_t now_ticks);
