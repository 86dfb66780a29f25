/*
 * This file writes the page of mpyprof-diff, which has a view for each comparison and each scaling
 * study. Among repeated runs, the run with the median runtime gives the bars and the lines.
 */
#include "analysis/totals/flops.h"
#include "analysis/workers/pools.h"
#include "tools/diff/diff.h"
#include "tools/input.h"
#include "tools/output.h"
#include "tools/page/page.h"
#include "tools/page/source_view.h"

#include <sys/stat.h>

static const char markup[] = {
#include "tools/diff/page.inc"
};

struct writer {
    const struct diff *diff;
    const struct html_request *request;
    struct json json;
    struct failure *failure;
};

static bool is_among(const struct compared_run *run, enum sides sides, int64_t ranks)
{
    return run->ranks == ranks && (sides & (run->is_after ? SIDE_AFTER : SIDE_BEFORE));
}

static int by_runtime(const struct compared_run *a, const struct compared_run *b)
{
    return ORDER(a->values.items[FIGURE_RUNTIME], b->values.items[FIGURE_RUNTIME]) ?: ORDER(a, b);
}

/* Of an even number of runs, this returns the quicker of the middle two. */
static const struct compared_run *median_run(const struct runs *runs, enum sides sides,
                                             int64_t ranks)
{
    const struct compared_run *found = NULL;
    FOR_EACH (run, runs->list) {
        if (!is_among(run, sides, ranks))
            continue;
        int slower_less_quicker = 0;
        FOR_EACH (other, runs->list)
            if (is_among(other, sides, ranks))
                slower_less_quicker += by_runtime(other, run);
        if (!found || slower_less_quicker == 0 || slower_less_quicker == 1)
            found = run;
    }
    return found;
}

static void print_lines(struct writer *writer, const struct profile *profile)
{
    struct user_lines lines;
    struct pools pools = {0};
    struct teams teams = {0};
    struct line_grid grid = {0};
    user_lines_open(&lines, profile);
    struct source_view view = {
        .lines = &lines,
        .grid = &grid,
        .views_on_page = 2 * (writer->diff->comparisons.count + writer->diff->scaling_count)};
    if (pools_find(&pools, &teams, &lines) &&
        line_grid_compute(&grid, &lines, &(struct phases){0}, &pools))
        source_view_print(&writer->json, &view);
    line_grid_free(&grid);
    teams_free(&teams);
    pools_free(&pools);
    user_lines_close(&lines);
}

static void print_source(struct writer *writer, const char *path)
{
    struct trace trace;
    struct profile profile = {0};
    struct profile_scope scope = {.region = writer->request->region};
    if (input_open(&trace, path) && profile_compute(&profile, &trace, scope) &&
        flops_compute(&profile)) {
        json_name(&writer->json, "command", profile.facts.command);
        print_lines(writer, &profile);
    }
    if (trace.failure.text[0])
        failure_set(writer->failure, "%s", trace.failure.text);
    profile_free(&profile);
    trace_close(&trace);
}

static void print_run(struct writer *writer, enum sides sides, int64_t ranks, bool with_source)
{
    const struct runs *runs = &writer->diff->runs;
    const struct compared_run *run = median_run(runs, sides, ranks);
    const char *path = writer->request->paths[run - runs->list.items];
    struct json *json = &writer->json;
    json_open(json, NULL, '{');
    json_text(json, "path", path);
    json_count(json, "ranks", ranks);
    json_real(json, "wall_s", run->values.items[FIGURE_RUNTIME]);
    json_open(json, "classes_s", '{');
    for (int cost_class = 0; cost_class < COST_CLASSES; cost_class++) {
        double time_s = 0;
        for (size_t line = 0; runs_cell_of(line, cost_class) < run->cells_s.count; line++)
            time_s += run->cells_s.items[runs_cell_of(line, cost_class)];
        json_real(json, diff_class_name(cost_class), time_s);
    }
    json_close(json, '}');
    if (with_source)
        print_source(writer, path);
    json_close(json, '}');
}

static void print_comparison(struct writer *writer, const struct changes *changes)
{
    struct json *json = &writer->json;
    struct sheet sheet = {.format = SHEET_PAGE, .page = json};
    json_open(json, NULL, '{');
    json_open(json, "blocks", '[');
    struct table table = table_begin(&sheet, NULL, NULL);
    diff_print_changes(&table, writer->diff, changes);
    table_end(&table);
    json_close(json, ']');
    json_open(json, "runs", '[');
    print_run(writer, SIDE_BEFORE, changes->ranks, true);
    print_run(writer, SIDE_AFTER, changes->ranks, true);
    json_close(json, ']');
    json_close(json, '}');
}

static void print_study_on(struct sheet sheet, struct writer *writer, const char *key,
                           const struct scaling_study *study)
{
    json_open(&writer->json, key, '[');
    struct table table = table_begin(&sheet, NULL, NULL);
    diff_print_study(&table, study, writer->diff->top);
    table_end(&table);
    json_close(&writer->json, ']');
}

/* A study's source view sets the narrowest run beside the widest. */
static void print_study(struct writer *writer, const struct scaling_study *study)
{
    struct json *json = &writer->json;
    const struct scaling *scaling = &study->scaling;
    json_open(json, NULL, '{');
    print_study_on((struct sheet){.format = SHEET_PAGE, .page = json}, writer, "blocks", study);
    print_study_on((struct sheet){.format = SHEET_JSON, .json = json}, writer, "scaling", study);
    json_open(json, "runs", '[');
    for (size_t i = 0; i < scaling->steps.count; i++)
        print_run(writer, scaling->sides, scaling->steps.items[i].ranks,
                  i == 0 || i + 1 == scaling->steps.count);
    json_close(json, ']');
    json_close(json, '}');
}

static void print_page(struct writer *writer)
{
    const struct diff *diff = writer->diff;
    page_begin(&writer->json, markup);
    json_name(&writer->json, "region", writer->request->region);
    json_open(&writer->json, "views", '[');
    FOR_EACH (changes, diff->comparisons)
        print_comparison(writer, changes);
    for (size_t i = 0; i < diff->scaling_count; i++)
        print_study(writer, &diff->studies[i]);
    json_close(&writer->json, ']');
    page_end(&writer->json, markup);
}

/*
 * An output guards one trace against being replaced, so each of the traces takes that place in
 * turn.
 */
static bool open_page(struct output *output, const struct diff *diff,
                      const struct html_request *request)
{
    struct stat there;
    bool is_file = stat(request->file, &there) == 0 && S_ISREG(there.st_mode);
    bool force = output->force;
    output->force = true;
    for (size_t i = 0; i < diff->runs.list.count; i++) {
        output->trace->path = request->paths[i];
        if (is_file && !output_may_replace(output, request->file))
            return false;
    }
    output->force = force;
    return output_open(output, request->file);
}

bool diff_write_html(const struct diff *diff, const struct html_request *request,
                     struct failure *failure)
{
    struct trace guarded = {.path = request->paths[0]};
    struct output output = {.trace = &guarded,
                            .signature.text = "<meta name=\"generator\" content=\"mpyprof-diff\">",
                            .force = request->force};
    struct writer writer = {.diff = diff, .request = request, .failure = &guarded.failure};
    if (open_page(&output, diff, request)) {
        print_page(&writer);
        output_close(&output);
    }
    return !guarded.failure.text[0] || failure_set(failure, "%s", guarded.failure.text);
}
