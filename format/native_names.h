/* This header decides whether mpyprof-symbols is to name a new trace's native functions. */
#pragma once

#include "format/spool_format.h"

#include <stdbool.h>

/* A short run that sampled only lines has too few samples to be worth another process. */
static inline bool native_names_are_wanted(const struct spool_header *header)
{
    const double long_run_ns = 3e8;
    int64_t ticks = header->last.ticks - (header->init_ticks ?: header->first.ticks);
    if (header->mode & MODE_SAMPLE)
        return true;
    bool sampled_lines = (header->mode & MODE_TRACE) && header->python[0];
    return sampled_lines &&
           (double)ticks * clock_pairs_ns_per_tick(header->first, header->last) > long_run_ns;
}
