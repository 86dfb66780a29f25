/* The text report's lines about a sampled run. */
#include "common/file.h"
#include "tools/summary/summary.h"
#include "tools/wording.h"

#include <inttypes.h>
#include <stdio.h>

enum { SPOT_LINES = 3, LIBRARIES_NAMED = 4 };
#define NOTABLE_SHARE 0.01

static void print_split(const struct time_split *split)
{
    printf("\nOf all threads' time: Python ~%s, native ~%s, blocked ~%s, MPI %s",
           wording_percent(split->python_s / split->total_s).text,
           wording_percent(split->native_s / split->total_s).text,
           wording_percent(split->blocked_s / split->total_s).text,
           wording_percent(split->mpi_s / split->total_s).text);
    if (split->unsampled_s > NOTABLE_SHARE * split->total_s)
        printf(", not sampled %s", wording_percent(split->unsampled_s / split->total_s).text);
    char line[1024] = "";
    for (size_t i = 0; i < split->libraries.count && i < LIBRARIES_NAMED; i++)
        TEXT_ADD(line, "%s %s ~%s",
                 i ? "," : "By library:", wording_library(split->libraries.items[i].name).text,
                 wording_percent(split->libraries.items[i].time_s / split->total_s).text);
    printf(line[0] ? "\n%s\n" : "\n", wording_fit(line, SUMMARY_COLUMNS).text);
}

static void print_spot(const struct line_profile *spot)
{
    struct function_profile at_line = *spot->function;
    at_line.line = spot->line;
    printf("%8s %8s %8s  %s%s%s\n", wording_seconds(spot->min_s).text,
           wording_seconds(spot->mean_s).text, wording_seconds(spot->max_s).text,
           wording_function(&at_line, spot->leaf ? 30 : 72).text, spot->leaf ? " > " : "",
           spot->leaf ? wording_function(spot->leaf, 50).text : "");
}

void summary_print_samples(const struct summary *summary)
{
    print_split(&summary->split);
    const line_list *hot_spots = &summary->lines.hot_spots;
    if (!hot_spots->count || summary->region || summary->tree)
        return;
    printf("%8s %8s %8s  line, and what runs within it\n", "~min", "~mean", "~max");
    for (size_t i = 0; i < hot_spots->count && i < summary_limit(summary, SPOT_LINES); i++)
        print_spot(&hot_spots->items[i]);
}

void summary_print_sample_notes(const struct summary *summary)
{
    const struct time_split *split = &summary->split;
    printf("~ marks an estimate from samples, and ~N their number; there are %" PRId64 " in all",
           split->samples);
    if ((double)split->samples_cut > NOTABLE_SHARE * (double)split->samples)
        printf(", %s cut short",
               wording_percent((double)split->samples_cut / (double)split->samples).text);
    puts(".");
    const struct library_time *most = NULL;
    for (size_t i = 0; i < split->libraries.count; i++)
        if (!most || split->libraries.items[i].unnamed_s > most->unnamed_s)
            most = &split->libraries.items[i];
    if (most && most->unnamed_s > NOTABLE_SHARE * split->total_s)
        printf("%s lacks symbols. Get its debug file, or set DEBUGINFOD_URLS, and run\n  "
               "mpyprof-symbols [--search DIR] %s\n",
               wording_fit(most->name, 44).text,
               wording_fit(path_base(summary->profile.trace->path), 60).text);
}
