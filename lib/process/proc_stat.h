/* Numbers in /proc/PID/stat. */
#pragma once

#include <stdint.h>

/* By their places, as proc(5) counts. */
enum proc_stat_field {
    STAT_PARENT = 4,
    STAT_TERMINAL = 7,
    STAT_MINOR_FAULTS = 10,
    STAT_CHILDREN_USER_TICKS = 16,
    STAT_CHILDREN_SYSTEM_TICKS = 17,
    STAT_EXIT_CODE = 52, /* as from wait(2), once the process has begun to end */
};

/* Of any process; 0 if unknown. */
int64_t proc_stat_read(int pid, enum proc_stat_field field);
/* Likewise, of one of this process's threads. */
int64_t proc_stat_read_thread(int thread_id, enum proc_stat_field field);
