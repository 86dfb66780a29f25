/*
 * This file exports speedscope's JSON, with the totals laid side by side, and then each thread in
 * the order of time.
 */
#include "config.h"
#include "tools/export/export.h"
#include "tools/json.h"
#include "tools/wording.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/param.h>

static struct json json = {.compact = true};

struct writing {
    struct export *export;
    const struct rank_timeline *timeline;
    const struct thread *thread; /* whose profile has yet to be opened, or NULL */
};

static void print_frames(const struct profile *profile)
{
    json_open(&json, "shared", '{');
    json_open(&json, "frames", '[');
    for (size_t i = 0; i < profile->function_rows.count; i++) {
        const struct function_profile *function = &profile->functions[i];
        char name[sizeof(struct printable) + 1];
        TEXT_SET(name, "%s", wording_estimate_mark(function_time_is_estimate(function)));
        if (!(function->traits & TRAIT_PLACE))
            TEXT_ADD(name, "%s", export_printable(function->name).text);
        json_open(&json, NULL, '{');
        json_text(&json, "name", name);
        if (function->file[0] && !(function->traits & TRAIT_PLACE)) {
            json_text(&json, "file", export_printable(function->file).text);
            json_integer(&json, "line", function->line);
        }
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}

static void open_profile(const char *name)
{
    json_open(&json, NULL, '{');
    json_text(&json, "type", "evented");
    json_text(&json, "name", name);
    json_text(&json, "unit", "nanoseconds");
    json_open(&json, "events", '[');
}

static void close_profile(struct interval extent)
{
    json_close(&json, ']');
    json_integer(&json, "startValue", extent.from_ns);
    json_integer(&json, "endValue", extent.to_ns);
    json_close(&json, '}');
}

static void print_event(int64_t frame, bool enters, int64_t at_ns)
{
    if (json.needs_comma)
        putchar_unlocked(',');
    printf("{\"type\":\"%c\",\"frame\":%" PRId64 ",\"at\":%" PRId64 "}", enters ? 'O' : 'C', frame,
           at_ns);
    json.needs_comma = true;
}

static bool print_totals(struct export *export, const call_paths *paths, double ranks,
                         const struct rank_profile *rank)
{
    (void)export;
    char name[64];
    if (rank)
        TEXT_SET(name, "rank %" PRId64 ": totals", rank->rank);
    else
        TEXT_SET(name, "totals, summed over %.0f ranks", ranks);
    open_profile(name);
    int64_t now_ns = 0;
    int64_t open = -1;
    for (size_t i = 0; i <= paths->count && paths->items; i++) {
        const struct call_path *next = i < paths->count ? &paths->items[i] : NULL;
        for (; open >= 0 && (!next || open != next->parent); open = paths->items[open].parent) {
            now_ns += llround(fmax(paths->items[open].exclusive_mean_s, 0) * ranks * 1e9);
            print_event(paths->items[open].function->id, false, now_ns);
        }
        if (next)
            print_event(next->function->id, true, now_ns);
        open = (int64_t)i;
    }
    close_profile((struct interval){0, now_ns});
    return true;
}

static void print_frame(void *context, int64_t node, bool enters, int64_t at_ns)
{
    struct writing *writing = context;
    const struct export *export = writing->export;
    if (writing->thread) {
        char name[sizeof(struct words) + 32];
        TEXT_SET(name, "rank %" PRId64 ", %s", writing->thread->rank,
                 wording_thread(&export->profile, writing->thread).text);
        open_profile(name);
        writing->thread = NULL;
    }
    print_event(writing->timeline->nodes.numbers[NODES_function][node], enters,
                MIN(at_ns, export->extent.to_ns));
}

static bool print_threads(void *context, struct rank_timeline *timeline, size_t position)
{
    (void)position;
    struct export *export = context;
    bool well = true;
    for (size_t i = 0; i < timeline->threads.count && well; i++) {
        struct writing writing = {export, timeline, &timeline->threads.items[i]};
        well =
            segments_walk_frames(timeline, writing.thread, export->interval, print_frame, &writing);
        if (!writing.thread)
            close_profile(export->extent);
    }
    return well;
}

bool export_speedscope(struct export *export)
{
    export->output.signature.text = "{\"exporter\":\"" EXPORT_SIGNATURE;
    if (!output_open(&export->output, export->path))
        return false;
    json_open(&json, NULL, '{');
    json_text(&json, "exporter", EXPORT_SIGNATURE "@" PACKAGE_VERSION);
    json_text(&json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_text(&json, "name", export_printable(export->profile.facts.command).text);
    print_frames(&export->profile);
    json_open(&json, "profiles", '[');
    if (export_paths(export, export->per_rank, print_totals))
        export_timelines(export, print_threads, export);
    json_close(&json, ']');
    json_close(&json, '}');
    return output_close(&export->output);
}
