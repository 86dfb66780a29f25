/*
 * This module shows on standard error what a command is doing, if standard error is a terminal and
 * the work has taken more than a second. A thread of its own draws the line, so a step that tells
 * no fraction still shows its time.
 */
#pragma once

/* Begins a step, such as "reading the trace". The text must last. */
void progress_begin(const char *step);
/* Tells how far the step has come. */
void progress_show(double fraction);
/* Takes the line away. Call it before anything is printed. */
void progress_end(void);
