/* Numbers in /proc/PID/stat. */
#pragma once

#include <stdint.h>

/* By their places, as proc(5) counts. */
enum proc_stat_field {
    STAT_PARENT = 4,
    STAT_TERMINAL = 7,
    STAT_CHILDREN_USER_TICKS = 16,
    STAT_CHILDREN_SYSTEM_TICKS = 17,
};

/* Of any process; 0 if unknown. */
int64_t proc_stat_read(int pid, enum proc_stat_field field);
