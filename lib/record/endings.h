/*
 * This module notes in the spools how processes end, so that a job that then hangs can say why. Any
 * thread may call. Each function keeps errno, and does nothing in a process without a spool of its
 * own.
 */
#pragma once

#include "format/process_ending.h"

#include <stdbool.h>

/* These three are safe in a signal handler, and in the child of a vfork. */
void endings_note_exit(int status);
void endings_note_exec(bool is_replaced);
void endings_note_fatal_site(uint32_t site, int signal_number);

/*
 * The running line is about to end the process with this signal, or with 0 by an exit. In a signal
 * handler nothing is noted.
 */
void endings_note_line(int signal_number);
/*
 * Notes the line that ended the script or task, and the exception or NULL. Only the first call
 * counts.
 */
void endings_note_script_end(uint32_t site, const struct uncaught_exception *exception);

/* Only a parent learns which signal killed a process, so it tells the child's spool. */
void endings_note_child(int pid, int wait_status);
