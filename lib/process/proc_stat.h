/* This module reads numbers from /proc/PID/stat. */
#pragma once

#include <stdint.h>

/* The fields are numbered by their places, as proc(5) counts them. */
enum proc_stat_field {
    STAT_PARENT = 4,
    STAT_TERMINAL = 7,
    STAT_MINOR_FAULTS = 10,
    STAT_CHILDREN_USER_TICKS = 16,
    STAT_CHILDREN_SYSTEM_TICKS = 17,
    STAT_EXIT_CODE = 52, /* as from wait(2), once the process has begun to end */
};

/* Reads a field of any process, or returns 0 if it is unknown. */
int64_t proc_stat_read(int pid, enum proc_stat_field field);
/* Reads a field of one of this process's threads, or returns 0 if it is unknown. */
int64_t proc_stat_read_thread(int thread_id, enum proc_stat_field field);
