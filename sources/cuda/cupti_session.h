/*
 * This module runs our use of CUPTI, from the driver's start to the end of recording. Any thread
 * may call.
 */
#pragma once

/* This is called once, as the driver starts. If it fails, it says why. */
void cupti_session_start(void);

/* Records the work that has ended so far. */
void cupti_session_flush(void);

void cupti_session_stop(void);

/* A child cannot use the CUDA that its parent has started. */
void cupti_session_leave_parent(void);
