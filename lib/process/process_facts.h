/*
 * This module gathers what a trace says about a process: its host, command, CPUs and memory, and
 * where the trace goes.
 */
#pragma once

#include "common/text.h"
#include "format/spool_format.h"

/* Fixes the trace's path against the starting folder. Needs the settings. */
void process_facts_start(void);
/* MPYPROF_OUTPUT, absolute and with this process's values for its patterns. */
const char *process_facts_output(void);
/* Whether the output is the null device, so that no trace is wanted. */
bool process_facts_output_is_discarded(void);
/* The output's folder or, if it is a device or a pipe, the starting folder. */
const char *process_facts_output_folder(void);
bool process_facts_check_output(struct failure *failure);

void process_facts_describe(struct spool_header *header);
/* Measures the facts that change as the process runs. */
void process_facts_measure(struct spool_header *header);

/* These two work for any process, and return 0 if the answer is unknown. */
int process_facts_parent(int pid);
int64_t process_facts_peak_memory(int pid);
/* Measures the page faults and system time so far. */
void process_facts_measure_kernel(struct spool_header *header);
/* Later measurements of this process leave out its peak, faults and system time until now. */
void process_facts_leave_out_earlier_use(void);
