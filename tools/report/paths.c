/* This file chooses and prints the call paths that the timeline and the flame graph draw. */
#include "tools/report/report.h"

#include <math.h>

enum { MOST_PATHS = 4000, DEEPEST = 200 };
/* MPI calls weigh more, since a short one that was shown as its caller would pass for computing. */
#define COMMUNICATION_WEIGHT 1e6

static int heaviest_first(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return ORDER(b, a);
}

/*
 * The heaviest paths are drawn. Within an import only MPI calls are drawn, and the rest weigh
 * nothing.
 */
static void weigh(const call_paths *paths, double *weights, bool *within_import)
{
    for (size_t i = 0; i < paths->count; i++) {
        const struct call_path *path = &paths->items[i];
        within_import[i] = path->parent >= 0 && (within_import[path->parent] ||
                                                 paths->items[path->parent].function->is_import);
        if (function_communicates(path->function))
            weights[i] = COMMUNICATION_WEIGHT * path->max_s;
        else if (within_import[i] || path->depth >= DEEPEST)
            weights[i] = 0;
        else
            weights[i] = path->max_s;
    }
    for (size_t i = paths->count; i-- > 0;) {
        int64_t parent = paths->items[i].parent;
        if (parent >= 0 && weights[parent] > 0)
            weights[parent] = fmax(weights[parent], weights[i]);
    }
}

bool report_choose_paths(struct report *report)
{
    const call_paths *paths = &report->summary.paths;
    size_t count = paths->count;
    double *weights = calloc(2 * count + 1, sizeof *weights);
    report->drawn_as = calloc(count + 1, sizeof *report->drawn_as);
    report->is_drawn = calloc(count + 1, sizeof *report->is_drawn);
    bool well = weights && report->drawn_as && report->is_drawn;
    if (well) {
        weigh(paths, weights, report->is_drawn);
        double *sorted = weights + count;
        memcpy(sorted, weights, count * sizeof *weights);
        qsort(sorted, count, sizeof *sorted, heaviest_first);
    }
    double too_light = 0;
    if (well && count > MOST_PATHS)
        too_light = weights[count + MOST_PATHS];
    for (size_t i = 0; i < count && well; i++) {
        int64_t parent = paths->items[i].parent;
        report->is_drawn[i] = weights[i] > too_light && report->drawn < MOST_PATHS;
        if (report->is_drawn[i])
            report->drawn_as[i] = (int64_t)report->drawn++;
        else if (parent < 0)
            report->drawn_as[i] = -1;
        else
            report->drawn_as[i] = report->drawn_as[parent];
    }
    free(weights);
    return well || trace_out_of_memory(report->summary.profile.trace);
}

void report_print_paths(struct report *report)
{
    struct json *json = &report->json;
    const call_paths *paths = &report->summary.paths;
    json_flag(json, "paths_are_cut",
              report->drawn > MOST_PATHS * 9 / 10 && report->drawn < paths->count);
    json_open(json, "paths", '[');
    for (size_t i = 0; i < paths->count; i++) {
        const struct call_path *path = &paths->items[i];
        if (!report->is_drawn[i])
            continue;
        report->mentioned[path->function->id] = true;
        json_open(json, NULL, '[');
        json_integer(json, NULL, path->parent < 0 ? -1 : report->drawn_as[path->parent]);
        json_count(json, NULL, path->function->id);
        json_real(json, NULL, path->mean_s);
        json_count(json, NULL, path->calls);
        if (path->calls_estimated)
            json_flag(json, NULL, true);
        json_close(json, ']');
    }
    json_close(json, ']');
}
