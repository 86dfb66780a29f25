/* This file prints the sections that only a sampled run has. */
#include "common/file.h"
#include "tools/summary/summary.h"

#include <inttypes.h>

enum { LIBRARIES_NAMED = 4 };
#define NOTABLE_SHARE 0.01
/* A stray sample can meet code that even a debug file does not name, such as a library's _init. */
enum { NOTABLE_SAMPLES = 3 };

static void say_split(struct sheet *sheet, const struct time_split *split)
{
    char line[1024];
    TEXT_SET(line, "Of all threads' time: Python ~%s, native ~%s, blocked ~%s, MPI %s",
             wording_percent(split->python_s / split->total_s).text,
             wording_percent(split->native_s / split->total_s).text,
             wording_percent(split->blocked_s / split->total_s).text,
             wording_percent(split->mpi_s / split->total_s).text);
    if (split->unsampled_s > NOTABLE_SHARE * split->total_s)
        TEXT_ADD(line, ", not sampled %s",
                 wording_percent(split->unsampled_s / split->total_s).text);
    sheet_say(sheet, "\n%s", line);
    line[0] = '\0';
    for (size_t i = 0; i < split->libraries.count && i < LIBRARIES_NAMED; i++)
        TEXT_ADD(line, "%s %s ~%s",
                 i ? "," : "By library:", wording_library(split->libraries.items[i].name).text,
                 wording_percent(split->libraries.items[i].time_s / split->total_s).text);
    if (line[0])
        sheet_say(sheet, "%s", wording_fit(line, SUMMARY_COLUMNS).text);
}

static void print_split(struct sheet *sheet, const struct time_split *split)
{
    json_open(sheet->json, "time_split", '{');
    json_real(sheet->json, "python_s", split->python_s);
    json_real(sheet->json, "native_s", split->native_s);
    json_real(sheet->json, "blocked_s", split->blocked_s);
    json_real(sheet->json, "mpi_s", split->mpi_s);
    json_real(sheet->json, "not_sampled_s", split->unsampled_s);
    struct table table = table_begin(sheet, "libraries", NULL);
    FOR_EACH (library, split->libraries) {
        const struct cell cells[] = {
            {CELL_TEXT("name", library->name)},
            {CELL_SECONDS("time_s", library->time_s)},
            {CELL_SECONDS("without_symbols_s", library->unnamed_s)},
        };
        TABLE_PRINT_ROW(&table, cells);
    }
    table_end(&table);
    json_close(sheet->json, '}');
}

void summary_print_samples(struct sheet *sheet, const struct summary *summary)
{
    say_split(sheet, &summary->split);
    print_split(sheet, &summary->split);
    if (sheet_has_words(sheet) && !summary->region && !summary->tree)
        summary_print_hot_spots(sheet, summary);
}

void summary_print_sample_notes(struct sheet *sheet, const struct summary *summary)
{
    const struct time_split *split = &summary->split;
    struct words cut = {""};
    if ((double)split->samples_cut > NOTABLE_SHARE * (double)split->samples)
        TEXT_SET(cut.text, ", %s cut short",
                 wording_percent((double)split->samples_cut / (double)split->samples).text);
    sheet_say(sheet,
              "~ marks an estimate from samples, and ~N their number; there are %" PRId64
              " in all%s.",
              split->samples, cut.text);
    const struct library_time *most = NULL;
    FOR_EACH (library, split->libraries) {
        if (library->unnamed_samples < NOTABLE_SAMPLES)
            continue;
        if (!most || library->unnamed_s > most->unnamed_s)
            most = library;
    }
    if (most && most->unnamed_s > NOTABLE_SHARE * split->total_s)
        sheet_say(sheet,
                  "%s lacks symbols. Get its debug file, or set DEBUGINFOD_URLS, and run\n  "
                  "mpyprof-symbols [--search DIR] %s",
                  wording_fit(most->name, 44).text,
                  wording_fit(path_base(summary->profile.trace->path), 60).text);
}
