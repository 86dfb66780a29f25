/*
 * This module reads the MPYPROF_* settings. One table serves the library, mpyprof-run's flags and
 * the warnings.
 */
#pragma once

#include "common/compiler.h"
#include "format/vocabulary.h"
#include "lib/settings/filter.h"
#include "lib/settings/setting_types.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct settings {
    char output[PATH_MAX];
    char spool[PATH_MAX]; /* empty: $TMPDIR, else /tmp */
    char timeline_ranks[PATH_MAX];
    char counters[PATH_MAX];
    char papi_library[PATH_MAX];
    char modules[PATH_MAX];
    char groups[PATH_MAX];
    char exclude[PATH_MAX];
    char lines[PATH_MAX];
    char own[PATH_MAX];
    int64_t min_duration_ns;
    int64_t checkpoint_ns;
    int64_t finalize_wait_ns;
    int64_t max_timeline_bytes;
    int64_t sample_rate;
    int64_t overhead_ppm; /* or OVERHEAD_UNLIMITED */
    int mode;
    int compression;
    int collect;
    int writer;
    int clock;
    int start;
    int flops;
    int timing;
    int c_calls;
    int io;
    int memory;
    int gpu;
    int nccl_channels;
    int roofline;
    int summary;
    int quiet;
    char warnings[2048]; /* one a line */
};

struct setting {
    const char *name; /* without MPYPROF_ */
    const char *fallback;
    const struct setting_type *type;
    size_t offset;
    const char *meaning;
};

extern const struct setting setting_table[];
extern const size_t setting_count;

/*
 * These are this process's settings. They are filled as the recorder starts, and constant
 * afterwards.
 */
extern HIDDEN struct settings settings;

static inline bool settings_have_selection(void)
{
    return settings.modules[0] || settings.groups[0];
}

static inline bool settings_select(const struct filter_subject *subject)
{
    bool in_groups = filter_in_groups(settings.groups, subject);
    return filter_matches(settings.modules, subject) || in_groups;
}

/* What is wrong goes into `warnings`, and the default is used. */
void settings_read(struct settings *result, char *const *environment);
void settings_say_warnings(const struct settings *given);

/* Stores one value. It returns false, and has stored nothing, if the value is not valid. */
bool setting_parse(const struct setting *setting, const char *value, struct settings *result);
const char *setting_expects(const struct setting *setting);
bool setting_is_switch(const struct setting *setting);

/*
 * Whether whole stacks are sampled. Even if they are not, a traced run samples the program's lines.
 */
static inline bool settings_sample_stacks(void)
{
    return settings.mode & MODE_SAMPLE;
}

static inline bool settings_sample(void)
{
    return settings.sample_rate && (settings.mode & (MODE_SAMPLE | MODE_TRACE));
}
