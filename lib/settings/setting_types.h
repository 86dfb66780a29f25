/*
 * This module defines the kinds of value that a setting takes. It reads them as people type them,
 * whatever the locale.
 */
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

/* These fill fields of type char[PATH_MAX]. */
extern const struct setting_type setting_path;
extern const struct setting_type setting_ranks;
extern const struct setting_type setting_events;
/*
 * These fill fields of type char[PATH_MAX] too. An empty field means "all" in the first two, and
 * "none" in the last.
 */
extern const struct setting_type setting_selection;
extern const struct setting_type setting_groups;
extern const struct setting_type setting_patterns;
/* These fill fields of type int64_t. */
extern const struct setting_type setting_duration;
extern const struct setting_type setting_size;
extern const struct setting_type setting_rate;
extern const struct setting_type setting_overhead;
/* These fill fields of type int. */
extern const struct setting_type setting_switch;
extern const struct setting_type setting_compression;
extern const struct setting_type setting_mode;
extern const struct setting_type setting_collect;
extern const struct setting_type setting_writer;
extern const struct setting_type setting_clock;
extern const struct setting_type setting_start;
extern const struct setting_type setting_timing;
extern const struct setting_type setting_flops;
