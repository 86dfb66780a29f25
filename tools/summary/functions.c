/* This file prints the tables of functions, MPI calls and call paths. */
#include "tools/summary/summary.h"

#include <math.h>
#include <sys/param.h>

enum { FUNCTION_LINES = 8, MPI_LINES = 5, TREE_LINES = 30, DEEPEST_INDENT = 24 };

#define FUNCTION_CSV "id,name,kind,module,file,line,"

/* This cell holds a function's or a call path's least, mean or most time over the ranks. */
#define SPREAD_CELL(row, name) \
    CELL_SECONDS(#name "_s", (row)->name##_s), .heading = #name, .is_estimate = (row)->counted

static void print_share(struct table *table, const struct summary *summary, const void *subject,
                        size_t position)
{
    const struct function_profile *function = subject;
    const struct function_on_rank *share = &function->by_rank[position];
    const struct rank_profile *rank = &summary->profile.ranks.items[position];
    int64_t calls = share->calls;
    int64_t primitive_calls = share->primitive_calls;
    int64_t samples = TRACE_UNKNOWN;
    if (function->estimated) {
        calls = TRACE_UNKNOWN;
        primitive_calls = TRACE_UNKNOWN;
        samples = share->samples;
    }
    int64_t flops = TRACE_UNKNOWN;
    double gflops_per_s = NAN;
    if (function->flops >= 0) {
        flops = share->flops;
        if (flops_have_real_times(&summary->profile))
            gflops_per_s = (double)share->flops / (double)share->inclusive_ns;
    }
    const struct cell cells[] = {
        {CELL_INTEGER(NULL, rank->rank), .csv_key = "rank"},
        {CELL_COUNT("calls", calls)},
        {CELL_COUNT("primitive_calls", primitive_calls)},
        {CELL_SECONDS("inclusive_s", (double)share->inclusive_ns / 1e9)},
        {CELL_SECONDS("exclusive_s", (double)share->exclusive_ns / 1e9)},
        {CELL_BYTES("bytes", share->bytes)},
        {CELL_COUNT("flops", flops)},
        {CELL_REAL("gflops_per_s", gflops_per_s)},
        {CELL_COUNT("samples", samples)},
    };
    if (table->sheet->json || rank->state != RANK_MISSING)
        TABLE_PRINT_ROW(table, cells);
}

static struct words word_bandwidth(const struct summary *summary,
                                   const struct function_profile *call)
{
    double ranks = (double)summary->profile.ranks_present;
    double wait_s = waits_in_call_s(&summary->waits, call) / ranks;
    struct words words = {"-"};
    if (call->bytes > 0 && call->mean_s > 2 * wait_s && !(call->traits & TRAIT_ASYNCHRONOUS))
        TEXT_SET(words.text, "%s/s",
                 wording_bytes((double)call->bytes / call->mean_s / ranks).text);
    return words;
}

/* People get one table of the program's functions and another of its MPI calls. */
struct function_view {
    struct words title;
    const char *flops_heading; /* NULL leaves that column out */
    bool of_calls;
    int name_columns;
};

static void print_function(struct table *table, const struct summary *summary,
                           const struct function_profile *function,
                           const struct function_view *view)
{
    const struct profile *profile = &summary->profile;
    bool of_calls = view->of_calls;
    const char *bytes_words = function->bytes ? NULL : "-";
    struct words calls = wording_calls(function->calls, function->samples);
    struct words bandwidth = {""};
    if (of_calls)
        bandwidth = word_bandwidth(summary, function);
    struct words label = wording_function(function, sheet_room(table->sheet, view->name_columns));
    const struct cell cells[] = {
        {CELL_INTEGER("id", function->id)},
        {CELL_TEXT("name", function->name)},
        {CELL_TEXT("kind", function_kind(function->kind)->name)},
        {CELL_NAME("module", function->module)},
        PLACE_CELLS(function),
        {CELL_FLAG("estimated", function_time_is_estimate(function))},
        {CELL_COUNT("total_samples", function->estimated ? function->samples : TRACE_UNKNOWN)},
        {CELL_TEXT("flops_source", wording_flops_source(flops_source_of(profile, function)))},
        {CELL_COUNT("total_calls", function->calls), .csv_key = "calls", .heading = "calls",
         .words = function->calls < 0 ? calls.text : NULL, .is_estimate = function->calls_estimated,
         .estimate_key = "calls_estimated"},
        {CELL_FLAG("flops_estimated", function->flops_estimated)},
        {SPREAD_CELL(function, min)},
        {SPREAD_CELL(function, mean)},
        {SPREAD_CELL(function, max)},
        {CELL_SECONDS("imbalance_s", function->imbalance_s)},
        {CELL_PERCENT("imbalance_pct", function->imbalance_pct),
         .heading = of_calls ? NULL : "imbal.", .width = 7},
        {CELL_INTEGER("slowest_rank", function->slowest_rank)},
        {CELL_SECONDS(NULL, function->exclusive_sum_s / (double)profile->ranks_present),
         .csv_key = "exclusive_mean_s", .heading = "self", .is_estimate = function->counted,
         .is_absent = of_calls},
        {CELL_BYTES(NULL, function->bytes), .csv_key = "bytes",
         .heading = of_calls ? "bytes" : NULL, .words = bytes_words},
        {CELL_COUNT(NULL, function->flops), .csv_key = "flops", .heading = view->flops_heading,
         .is_estimate = function->flops_estimated},
        {CELL_FIGURE(bandwidth.text), .heading = "bandwidth", .width = 10, .is_absent = !of_calls},
        {CELL_WORDS(label.text), .heading = view->title.text},
    };
    TABLE_OPEN_ROW(table, NULL, cells);
    if (function->by_rank)
        summary_print_by_rank(table, summary, print_share, function);
    table_close_row(table);
}

static const char *flops_heading(const struct profile *profile)
{
    const char *precision = flops_only_precision(profile);
    if (!flops_are_notable(profile))
        return NULL;
    if (precision)
        return precision[0] == 'd' ? "~DP ops" : "~SP ops";
    return profile->flops_source == FLOPS_FROM_HARDWARE ? "~FLOPs" : "FLOPs";
}

/* People see the functions of the main loop, if there is one. */
static void print_own_functions(struct sheet *sheet, const struct summary *summary)
{
    const struct phases *phases = &summary->phases;
    const char *comm = summary_comm_name(&summary->profile);
    struct function_view view = {.flops_heading = flops_heading(&summary->profile)};
    view.name_columns = view.flops_heading ? 37 : 46;
    if (phases->functions_of_loop)
        TEXT_SET(view.title.text, "function (%smain loop, outside %s)",
                 wording_estimate_mark(phases->functions_estimated), comm);
    else
        TEXT_SET(view.title.text, "function (time outside %s, by rank)", comm);
    struct table table = table_begin(sheet, NULL, NULL);
    size_t rows = summary_squeezed(summary, FUNCTION_LINES);
    for (size_t i = 0; i < phases->functions.count && i < rows; i++)
        print_function(&table, summary, &phases->functions.items[i], &view);
    table_end(&table);
    if (phases->outside)
        sheet_say(sheet, "        (outside the loop, %s takes up to %s)",
                  wording_function(phases->outside, 46).text,
                  wording_seconds(phases->outside_s).text);
}

void summary_print_functions(struct sheet *sheet, const struct summary *summary)
{
    static const char totals_csv[] = FUNCTION_CSV
        "calls,min_s,mean_s,max_s,imbalance_s,imbalance_pct,slowest_rank,"
        "exclusive_mean_s,bytes,flops,flops_source,estimated,calls_estimated,flops_estimated";
    static const char by_rank_csv[] = FUNCTION_CSV
        "rank,calls,primitive_calls,inclusive_s,exclusive_s,bytes,flops,flops_source,estimated,"
        "calls_estimated,flops_estimated";
    const struct profile *profile = &summary->profile;
    if (sheet_has_words(sheet)) {
        print_own_functions(sheet, summary);
        return;
    }
    const struct function_view view = {0};
    struct table table =
        table_begin(sheet, "functions", summary->per_rank ? by_rank_csv : totals_csv);
    table.has_inner_csv = summary->per_rank;
    for (size_t i = 0; i < MIN(profile->ranked.count, summary_limit(summary, SIZE_MAX)); i++)
        print_function(&table, summary, profile->ranked.items[i], &view);
    table_end(&table);
}

void summary_print_mpi_calls(struct sheet *sheet, const struct summary *summary)
{
    struct function_view view = {.of_calls = true, .name_columns = 40};
    TEXT_SET(view.title.text, "%s call", summary_comm_name(&summary->profile));
    struct table table = table_begin(sheet, NULL, NULL);
    FOR_EACH (function, summary->profile.ranked)
        if (function_communicates(*function) && table.rows < summary_squeezed(summary, MPI_LINES))
            print_function(&table, summary, *function, &view);
    table_end(&table);
}

static void print_path(struct table *table, const struct summary *summary,
                       const struct call_path *path)
{
    const struct function_profile *function = path->function;
    struct words calls = wording_calls(path->calls, path->samples);
    const char *title = "call tree (time with MPI, by rank)";
    if (summary->profile.uses_torch)
        title = "call tree (time with comm, by rank)";
    int indent = MIN(path->depth, DEEPEST_INDENT);
    struct words label;
    if (sheet_has_words(table->sheet)) {
        const char *mark = path->folded ? "[folded] " : "";
        int columns = 54 - (int)strlen(mark) - indent;
        TEXT_SET(label.text, "%*s%s%s", indent, "", mark, wording_function(function, columns).text);
    }
    const struct cell cells[] = {
        {CELL_INTEGER(NULL, (int64_t)table->rows), .csv_key = "path"},
        {CELL_INTEGER("parent", path->parent)},
        {CELL_INTEGER(NULL, path->depth), .csv_key = "depth"},
        {CELL_INTEGER("function_id", function->id), .csv_key = "id"},
        {CELL_TEXT("name", function->name)},
        {CELL_TEXT(NULL, function_kind(function->kind)->name), .csv_key = "kind"},
        {CELL_TEXT(NULL, function->module), .csv_key = "module"},
        {CELL_TEXT(NULL, function->file), .csv_key = "file"},
        {CELL_INTEGER(NULL, wording_line_of(function)), .csv_key = "line"},
        {CELL_FLAG("folded", path->folded)},
        {CELL_FLAG("estimated", path->estimated || path->counted)},
        {CELL_COUNT("calls", path->calls), .heading = "calls",
         .words = path->calls < 0 ? calls.text : NULL, .is_estimate = path->calls_estimated,
         .estimate_key = "calls_estimated"},
        {CELL_COUNT("samples", path->estimated ? path->samples : TRACE_UNKNOWN)},
        {SPREAD_CELL(path, min)},
        {SPREAD_CELL(path, mean)},
        {SPREAD_CELL(path, max)},
        {CELL_SECONDS("exclusive_mean_s", path->exclusive_mean_s), .heading = "self",
         .is_estimate = path->calls_estimated},
        {CELL_INTEGER("slowest_rank", path->slowest_rank)},
        {CELL_WORDS(label.text), .heading = title},
    };
    TABLE_PRINT_ROW(table, cells);
}

static size_t paths_from(const call_paths *paths, double threshold_s)
{
    size_t count = 0;
    for (size_t i = 0; i < paths->count; i++)
        count += paths->items[i].mean_s >= threshold_s;
    return count;
}

/*
 * Returns the least time that keeps the tree within `lines`. No parent is shorter than its child.
 */
static double threshold_for(const call_paths *paths, size_t lines)
{
    double low_s = 0;
    double high_s = 1e9;
    if (paths->count <= lines)
        return 0;
    for (int i = 0; i < 64; i++) {
        double middle_s = (low_s + high_s) / 2;
        if (paths_from(paths, middle_s) > lines)
            low_s = middle_s;
        else
            high_s = middle_s;
    }
    return high_s;
}

static void print_longest_paths(struct table *table, const struct summary *summary)
{
    /* An import is one line, unless more lines were asked for. */
    call_paths shown = {0};
    if (!ARRAY_RESERVE(shown, summary->paths.count + 1) || !shown.items) {
        trace_out_of_memory(summary->profile.trace);
        return;
    }
    for (size_t i = 0; i < summary->paths.count; i++) {
        const struct call_path *path = &summary->paths.items[i];
        /* Unless the notes speak of folding, folded paths are a library's passing calls. */
        if (path->folded && !summary->top &&
            !(summary->profile.shortfalls & SHORTFALL_PATHS_FOLDED))
            continue;
        shown.items[shown.count++] = *path;
        while (!summary->top && function_loads_modules(path->function) &&
               i + 1 < summary->paths.count && summary->paths.items[i + 1].depth > path->depth)
            i++;
    }
    double threshold_s = threshold_for(&shown, summary_limit(summary, TREE_LINES));
    if (!summary->top && shown.count > TREE_LINES)
        threshold_s = fmax(threshold_s, summary->profile.facts.runtime_s / 10000);
    FOR_EACH (path, shown)
        if (path->mean_s >= threshold_s)
            print_path(table, summary, path);
    free(shown.items);
}

void summary_print_tree(struct sheet *sheet, const struct summary *summary)
{
    struct table table =
        table_begin(sheet, "tree",
                    FUNCTION_CSV "path,parent,depth,calls,min_s,mean_s,max_s,exclusive_mean_s,"
                                 "calls_estimated");
    table.of_rows = summary->paths.count;
    table.row_noun = "paths";
    if (sheet_has_words(sheet))
        print_longest_paths(&table, summary);
    else
        FOR_EACH (path, summary->paths)
            print_path(&table, summary, path);
    table_end(&table);
}
