/*
 * This header holds what mpyprof-export was asked for, and declares its formats. A failure is left
 * in the trace.
 */
#pragma once

#include "analysis/totals/call_paths.h"
#include "tools/output.h"

#define EXPORT_SIGNATURE "mpyprof-export"

struct export
{
    struct profile profile;
    struct output output;
    const char *path;
    struct interval interval;
    struct interval extent; /* of the chosen ranks, within the interval */
    bool per_rank;
};

/* Unlike the other formats, this one needs no profile, and takes the trace as it was measured. */
bool export_derived(struct export *export, struct trace *trace);
bool export_folded(struct export *export);
bool export_otf2(struct export *export);
bool export_perfetto(struct export *export);
bool export_pstats(struct export *export);
bool export_speedscope(struct export *export);

/*
 * The writer is called for each chosen rank that is not missing or, with NULL for `rank`, once for
 * all ranks together.
 */
typedef bool paths_writer(struct export *export, const call_paths *paths, double ranks,
                          const struct rank_profile *rank);
bool export_paths(struct export *export, bool per_rank, paths_writer *write);

typedef bool timeline_writer(void *context, struct rank_timeline *timeline, size_t position);
bool export_timelines(struct export *export, timeline_writer *write, void *context);

/*
 * This text is valid UTF-8 without control characters, and is never cut. It lasts until its
 * statement ends.
 */
struct printable {
    char text[4 * TRACE_MAX_TEXT_BYTES + 8];
};

struct printable export_printable(const char *text);
