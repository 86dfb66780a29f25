/* The kinds of value that a setting takes, read as people type them and whatever the locale. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum collect { COLLECT_AT_FINALIZE, COLLECT_LATER };
enum flops_choice { FLOPS_AUTO, FLOPS_HARDWARE, FLOPS_MODEL, FLOPS_EMULATED, FLOPS_NONE };
enum timing { TIMING_AUTO, TIMING_ALL };
enum { OVERHEAD_UNLIMITED = -1 };
enum start { START_ON, START_PAUSED };
enum writer_choice { WRITER_AUTO, WRITER_SERIAL, WRITER_PARALLEL };
enum clock_choice { CLOCK_CHOICE_AUTO, CLOCK_CHOICE_SYSTEM };

/* A size that is given as `auto`. */
#define SETTING_AUTOMATIC_SIZE INT64_MAX

struct setting_word {
    const char *spellings; /* separated by spaces; NULL ends a list */
    int64_t value;
};

struct setting_type {
    bool (*parse)(const struct setting_type *type, const char *value, void *field);
    const struct setting_word *words; /* its choices, or its units */
    const char *expects;
};

/* Fields of type char[PATH_MAX]. */
extern const struct setting_type setting_path, setting_ranks, setting_events;
/* Likewise; empty for "all" in the first two, and for "none" in the last. */
extern const struct setting_type setting_selection, setting_groups, setting_patterns;
/* Fields of type int64_t. */
extern const struct setting_type setting_duration, setting_size, setting_rate, setting_overhead;
/* Fields of type int. */
extern const struct setting_type setting_switch, setting_compression, setting_mode, setting_collect,
    setting_writer, setting_clock, setting_start, setting_timing, setting_flops;
