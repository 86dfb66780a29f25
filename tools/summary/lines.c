/*
 * This file prints timed lines beside their source, the lines that made MPI calls, and the samples'
 * hot spots.
 */
#include "common/file.h"
#include "tools/summary/summary.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    FUNCTIONS_SHOWN = 5,
    SITES_SHOWN = 10,
    SPOTS_SHOWN = 3,
    COLLECTIONS_SHOWN = 3,
    LONGEST_WHOLE = 60,
    SOURCE_COLUMNS = 64,
    TAB_COLUMNS = 4
};

#define LINE_CSV "id,name,kind,file,line,hits,min_s,mean_s,max_s,source"

enum line_kind { LINE_TIMED, LINE_SITE, LINE_SPOT };

struct line_view {
    enum line_kind kind;
    const char *title;
    size_t common_indent; /* of a timed function's source */
};

struct line_row {
    const struct line_profile *line;
    enum line_kind kind;
};

static bool has_run(const struct line_profile *line)
{
    return line->hits || line->max_s > 0;
}

static size_t indent_of(const struct line_profile *line)
{
    if (!line->text)
        return 0;
    return strspn(line->text, " \t");
}

static struct words word_source(const struct line_profile *line, size_t common_indent)
{
    const char *text = "";
    if (line->text)
        text = line->text;
    else if (line->function->kind == FUNCTION_NATIVE)
        text = path_base(line->file);
    size_t indent = indent_of(line);
    int columns = 0;
    for (size_t i = common_indent; i < indent; i++)
        columns += text[i] == '\t' ? TAB_COLUMNS : 1;
    if (!text[indent])
        columns = 0;
    columns = MIN(columns, SOURCE_COLUMNS / 2);
    struct words words;
    TEXT_SET(words.text, "%*s%s", columns, "",
             wording_fit(text + indent, SOURCE_COLUMNS - columns).text);
    return words;
}

static struct words word_site(const struct line_profile *site)
{
    struct words words = wording_fit(site->function->name, 24);
    if (site->file[0])
        TEXT_ADD(words.text, " at %s:%" PRId64, wording_fit(path_base(site->file), 18).text,
                 site->line);
    if (site->caller)
        TEXT_ADD(words.text, " in %s", wording_fit(site->caller, 24).text);
    return words;
}

static struct words word_spot(const struct line_profile *spot)
{
    struct function_profile at_line = *spot->function;
    at_line.line = spot->line;
    struct words words = wording_function(&at_line, spot->leaf ? 30 : 72);
    if (spot->leaf)
        TEXT_ADD(words.text, " > %s", wording_function(spot->leaf, 50).text);
    return words;
}

static struct words word_line(const struct line_profile *line, const struct line_view *view)
{
    if (view->kind == LINE_TIMED)
        return word_source(line, view->common_indent);
    if (view->kind == LINE_SITE)
        return word_site(line);
    return word_spot(line);
}

static void print_share(struct table *table, const struct summary *summary, const void *subject,
                        size_t position)
{
    (void)summary;
    const struct line_row *row = subject;
    const struct line_on_rank *share = &row->line->by_rank[position];
    bool is_sampled = row->line->estimated;
    bool is_timed = row->kind == LINE_TIMED;
    const struct cell cells[] = {
        {CELL_COUNT("hits", is_sampled ? TRACE_UNKNOWN : share->hits), .is_absent = !is_timed},
        {CELL_COUNT("samples", is_sampled ? share->hits : TRACE_UNKNOWN), .is_absent = !is_timed},
        {CELL_COUNT("calls", share->hits), .is_absent = row->kind != LINE_SITE},
        {CELL_SECONDS("time_s", (double)share->time_ns / 1e9)},
    };
    TABLE_PRINT_ROW(table, cells);
}

static void print_line(struct table *table, const struct summary *summary,
                       const struct line_profile *line, const struct line_view *view)
{
    bool is_timed = view->kind == LINE_TIMED;
    bool is_site = view->kind == LINE_SITE;
    bool is_spot = view->kind == LINE_SPOT;
    short width = is_timed ? 7 : 8;
    int64_t hits = line->estimated ? TRACE_UNKNOWN : line->hits;
    const char *blank = NULL;
    if (is_timed && !has_run(line))
        blank = "";
    const char *min_heading = "min";
    const char *mean_heading = "mean";
    const char *max_heading = "max";
    if (is_spot) {
        min_heading = "~min";
        mean_heading = "~mean";
        max_heading = "~max";
    }
    const char *name_key = "function";
    const char *hits_key = "total_hits";
    const char *hits_heading = "hits";
    if (is_site) {
        name_key = "name";
        hits_key = "total_calls";
        hits_heading = "calls";
    }
    struct words label;
    struct words hits_in_words;
    struct words per_hit = {"-"};
    if (sheet_has_words(table->sheet)) {
        label = word_line(line, view);
        hits_in_words = wording_calls(hits, line->hits);
        if (hits > 0)
            per_hit = wording_seconds(line->mean_s * (double)summary->profile.ranks_present /
                                      (double)hits);
    }
    const struct cell cells[] = {
        {CELL_NAME("file", line->file)},
        {CELL_INTEGER("line", line->file[0] ? line->line : TRACE_UNKNOWN)},
        {CELL_INTEGER(NULL, line->line), .csv_key = "line", .heading = is_timed ? "line" : NULL,
         .width = 5},
        {CELL_INTEGER("function_id", line->function->id), .csv_key = "id"},
        {CELL_TEXT(name_key, line->function->name), .csv_key = "name"},
        {CELL_TEXT(NULL, function_kind(line->function->kind)->name), .csv_key = "kind"},
        {CELL_TEXT(is_timed ? "source" : NULL, line->text), .csv_key = "source"},
        {CELL_FLAG("estimated", line->estimated), .is_absent = !is_timed},
        {CELL_TEXT("native_caller", line->caller), .is_absent = !is_site},
        {CELL_TEXT("innermost", wording_name_of(line->leaf)), .is_absent = !is_spot},
        {CELL_NAME("library", line->leaf ? line->leaf->module : NULL), .is_absent = !is_spot},
        {CELL_COUNT(hits_key, hits), .csv_key = "hits", .heading = hits_heading, .width = width,
         .words = blank ?: hits_in_words.text, .is_absent = is_spot},
        {CELL_SECONDS("min_s", line->min_s), .heading = min_heading, .width = width,
         .words = blank},
        {CELL_SECONDS("mean_s", line->mean_s), .heading = mean_heading, .width = width,
         .words = blank},
        {CELL_SECONDS("max_s", line->max_s), .heading = max_heading, .width = width,
         .words = blank},
        {CELL_INTEGER("slowest_rank", line->slowest_rank)},
        {CELL_FIGURE(blank ?: per_hit.text), .heading = "per hit", .width = 7,
         .is_absent = !is_timed},
        {CELL_SHARE(NULL, line->mean_s / line->function_mean_s), .heading = "share", .width = 6,
         .words = blank, .is_absent = !is_timed},
        {CELL_WORDS(label.text), .heading = view->title},
    };
    TABLE_OPEN_ROW(table, NULL, cells);
    if (line->by_rank && table->sheet->json)
        summary_print_by_rank(table, summary, print_share, &(struct line_row){line, view->kind});
    table_close_row(table);
}

/* People see the first `shown` lines. Only CSV lists lines that never ran. */
static void print_list(struct sheet *sheet, const struct summary *summary, const char *key,
                       const line_list *lines, size_t shown, struct line_view view)
{
    size_t count = summary_shown(sheet, summary, lines->count, shown);
    if (summary->most_rows)
        count = MIN(count, summary->most_rows);
    struct table table = table_begin(sheet, key, LINE_CSV);
    table.follows_text = view.kind == LINE_SPOT;
    for (size_t i = 0; i < count; i++)
        if (!sheet->json || has_run(&lines->items[i]))
            print_line(&table, summary, &lines->items[i], &view);
    table_end(&table);
}

/* A long function, such as a module's body, shows only the lines that ran. */
static void print_function(struct sheet *sheet, const struct summary *summary,
                           const struct line_profile *first, const struct line_profile *end)
{
    sheet_say(sheet, "\n%s: %s a rank", wording_function(first->function, 70).text,
              wording_seconds(first->function_mean_s).text);
    struct line_view view = {.kind = LINE_TIMED,
                             .title = "source (time with callees, by rank)",
                             .common_indent = SIZE_MAX};
    if (first->estimated)
        view.title = "source (time with callees, outside MPI, by rank)";
    for (const struct line_profile *line = first; line < end; line++)
        if (line->text && line->text[indent_of(line)])
            view.common_indent = MIN(view.common_indent, indent_of(line));
    struct table table = table_begin(sheet, NULL, NULL);
    table.follows_text = true;
    for (const struct line_profile *line = first; line < end; line++)
        if (has_run(line) || (line->text && end - first <= LONGEST_WHOLE))
            print_line(&table, summary, line, &view);
    table_end(&table);
}

/*
 * Samples find every function, so start-up's functions would otherwise take the places of the
 * program's.
 */
static bool is_start_up(const struct line_profile *line)
{
    return line->estimated && (text_starts_with(line->file, "<frozen ") ||
                               text_starts_with(line->function->module, "libc."));
}

static void print_by_function(struct sheet *sheet, const struct summary *summary)
{
    const line_list *timed = &summary->lines.timed;
    size_t functions = 0;
    size_t limit = summary_limit(summary, FUNCTIONS_SHOWN);
    for (size_t first = 0, end = 0; first < timed->count; first = end) {
        while (end < timed->count && timed->items[end].function == timed->items[first].function)
            end++;
        if (!summary->top && is_start_up(&timed->items[first]))
            continue;
        if (functions++ < limit)
            print_function(sheet, summary, timed->items + first, timed->items + end);
    }
    if (functions > limit)
        sheet_say(sheet, "(%zu more functions; --top N shows N)", functions - limit);
    if (!functions)
        sheet_say(sheet,
                  "\nNo lines were timed: name a function or module that runs in MPYPROF_LINES.");
    else if (summary->region && (summary_is_sampled(summary) || !timed->items[0].estimated))
        sheet_say(
            sheet,
            "These functions ran within the region; their lines' figures are for the whole run.");
}

void summary_print_hot_spots(struct sheet *sheet, const struct summary *summary)
{
    print_list(sheet, summary, "hot_spots", &summary->lines.hot_spots, SPOTS_SHOWN,
               (struct line_view){.kind = LINE_SPOT, .title = "line, and what runs within it"});
}

void summary_print_lines(struct sheet *sheet, const struct summary *summary)
{
    const struct lines *lines = &summary->lines;
    bool has_hot_spots = lines->hot_spots.count > 0;
    if (summary_is_sampled(summary))
        has_hot_spots = !summary->region;
    if (sheet->json && has_hot_spots)
        summary_print_hot_spots(sheet, summary);
    if (sheet_has_words(sheet))
        print_by_function(sheet, summary);
    else
        print_list(sheet, summary, "lines", &lines->timed, 0,
                   (struct line_view){.kind = LINE_TIMED});
    struct line_view view = {.kind = LINE_SITE, .title = "MPI call, and the line that made it"};
    if (summary->profile.uses_torch)
        view.title = "call, and the line that made it or waited for it";
    print_list(sheet, summary, "call_sites", &lines->sites, SITES_SHOWN, view);
    view.title = "collection, and the line that was allocating";
    if (lines->collections.count && sheet->format != SHEET_CSV)
        print_list(sheet, summary, "collections", &lines->collections, COLLECTIONS_SHOWN, view);
}
