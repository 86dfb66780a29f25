/*
 * This module takes a thread's stacks without interrupting a system call. A blocked thread is read
 * from outside. A running one gets a signal from a timer on its own processor time, which the
 * kernel sends as it returns to the program; its handler only copies memory. Where no signal can be
 * sent so, a running thread's Python frames are read from outside too.
 */
#pragma once

#include "sources/sampler/sampled_threads.h"

/*
 * This is called once a tick. It installs the handler if need be, and returns false if no thread
 * can be asked.
 */
bool capture_prepare(void);
/* Asks a running thread for a capture. It returns false if the thread cannot be asked. */
bool capture_request(struct sampled_thread *thread, uint64_t blocked_signals);
/* Has the signal sent once the thread has run for so much longer. It requests no capture. */
bool capture_signal_after(struct sampled_thread *thread, int64_t processor_ns);
/*
 * Reads a blocked thread, and cancels any request. The capture is valid only if the thread has not
 * run meanwhile.
 */
enum sample_state capture_blocked(struct sampled_thread *thread);
/* Reads the Python frames of a running thread that cannot be asked, or is communicating. */
bool capture_python_only(struct sampled_thread *thread);
/* Keeps the signal of an earlier request from being sent. */
void capture_disarm(const struct sampled_thread *thread);
void capture_release(struct sampled_thread *thread);

/* Names the Python frames of all captures before their code is freed. Any thread may call. */
void capture_name_all(void);
/*
 * Drops the thread's capture. Its pending time then goes to its next capture. Returns false if the
 * capture is under way, and so cannot be dropped yet.
 */
bool capture_discard(struct sampled_thread *thread);
void capture_leave_parent(void);

/* This works on any thread's track. The result is all 0 if `track` is NULL. */
struct spool_frame capture_innermost_call(const struct track *track);
