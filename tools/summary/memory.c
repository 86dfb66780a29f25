/* This file prints memory over time, and the lines that hold it. */
#include "tools/summary/summary.h"

#include <inttypes.h>
#include <sys/param.h>

enum { USUAL_LINES = 12, CURVE_POINTS = 8 };

/* The headings are the times of a few points, evenly spaced among all. */
static void print_points(struct table *table, const struct rows *curve, int column,
                         const char *label)
{
    size_t points = MIN(curve->count, CURVE_POINTS);
    struct words times[CURVE_POINTS];
    struct cell cells[CURVE_POINTS + 1];
    for (size_t i = 0; i < points; i++) {
        size_t point = (i + 1) * curve->count / points - 1;
        times[i] = wording_seconds((double)curve->numbers[MEMORY_at_ns][point] / 1e9);
        cells[i] = (struct cell){CELL_MEMORY(NULL, curve->numbers[column][point]),
                                 .heading = times[i].text, .width = i ? 9 : 10};
    }
    cells[points] = (struct cell){CELL_WORDS(label), .heading = ""};
    table_open_row(table, NULL, cells, points + 1);
    table_close_row(table);
}

static void print_curve(struct sheet *sheet, const struct profile *profile,
                        const struct rank_profile *rank)
{
    struct rows curve = {0};
    trace_read_rank(profile->trace, TABLE_MEMORY, rank->rank, &curve);
    if (curve.count) {
        bool has_children = rank->peak_with_children_bytes > rank->peak_memory_bytes;
        sheet_say(sheet,
                  "\nResident memory of rank %" PRId64 ", which has the highest peak:", rank->rank);
        struct table table = table_begin(sheet, NULL, NULL);
        table.follows_text = true;
        print_points(&table, &curve, MEMORY_resident_bytes, has_children ? "alone" : "");
        if (has_children)
            print_points(&table, &curve, MEMORY_with_children_bytes, "with its children");
        table_end(&table);
    }
    rows_free(&curve);
}

void summary_json_memory_curve(struct json *json, const struct profile *profile, int64_t rank)
{
    struct rows curve = {0};
    trace_read_rank(profile->trace, TABLE_MEMORY, rank, &curve);
    json_open(json, NULL, '{');
    json_count(json, "rank", rank);
    json_open(json, "at_s", '[');
    for (size_t i = 0; i < curve.count; i++)
        json_real(json, NULL, (double)curve.numbers[MEMORY_at_ns][i] / 1e9);
    json_close(json, ']');
    json_integers(json, "resident_bytes", curve.numbers[MEMORY_resident_bytes], curve.count);
    json_open(json, "with_children_bytes", '[');
    for (size_t i = 0; i < curve.count; i++)
        json_count(json, NULL, curve.numbers[MEMORY_with_children_bytes][i]);
    json_close(json, ']');
    json_close(json, '}');
    rows_free(&curve);
}

/*
 * If a title and a label are given, the sums are those of the row's own rank, and stand for the
 * row.
 */
static void print_sums(struct table *table, const struct summary *summary,
                       const struct memory_row *row, const struct memory_sums *sums,
                       const char *title, const char *label)
{
    const int64_t *bytes = sums->bytes;
    int64_t at_peak_bytes = TRACE_UNKNOWN;
    int64_t at_end_bytes = TRACE_UNKNOWN;
    const char *at_peak_heading = NULL;
    const char *at_end_heading = NULL;
    if (summary->memory.is_sampled) {
        at_peak_bytes = bytes[MEMORY_AT_PEAK];
        at_end_bytes = bytes[MEMORY_AT_END];
        at_peak_heading = "~at peak";
        at_end_heading = "~at end";
    }
    const struct cell cells[] = {
        {CELL_MEMORY("grown_bytes", bytes[MEMORY_GROWN]), .heading = "~grown", .width = 10},
        {CELL_MEMORY("at_peak_bytes", at_peak_bytes), .heading = at_peak_heading, .width = 10},
        {CELL_MEMORY("at_end_bytes", at_end_bytes), .heading = at_end_heading, .width = 10},
        {CELL_INTEGER(NULL, row->rank), .csv_key = "rank", .heading = "rank", .width = 6},
        {CELL_WORDS(label), .heading = title},
    };
    TABLE_PRINT_ROW(table, cells);
}

static void print_share(struct table *table, const struct summary *summary, const void *subject,
                        size_t position)
{
    const struct memory_row *row = subject;
    print_sums(table, summary, row, &row->by_rank[position], NULL, NULL);
}

static void print_row(struct table *table, const struct summary *summary,
                      const struct memory_row *row)
{
    const struct cell cells[] = {
        PLACE_CELLS(row->site),
        {CELL_TEXT("function", wording_name_of(row->function))},
        {CELL_MEMORY("max_bytes", memory_sums_held(&summary->memory, &row->most)),
         .is_estimate = true, .estimate_key = "estimated"},
        {CELL_INTEGER("largest_rank", row->rank)},
    };
    TABLE_OPEN_ROW(table, NULL, cells);
    if (!table->sheet->json) {
        struct words place = summary_word_place(summary, row->site, row->function);
        if (!place.text[0])
            TEXT_SET(place.text, "outside the program's lines");
        int columns = summary->memory.is_sampled ? 59 : 81;
        place = wording_fit(place.text, sheet_room(table->sheet, columns));
        print_sums(table, summary, row, &row->most,
                   "line (on the rank where it holds most; ~ is an estimate)", place.text);
    } else if (row->by_rank) {
        summary_print_by_rank(table, summary, print_share, row);
    }
    table_close_row(table);
}

void summary_print_memory(struct sheet *sheet, const struct summary *summary)
{
    const struct memory_use *use = &summary->memory;
    /* A page draws the curve. */
    if (use->largest && sheet->format == SHEET_TEXT)
        print_curve(sheet, &summary->profile, use->largest);
    struct table table = table_begin(
        sheet, "memory", "rank,function,file,line,grown_bytes,at_peak_bytes,at_end_bytes");
    table.has_inner_csv = true;
    table.of_rows = use->lines.count;
    table.row_noun = "lines";
    for (size_t i = 0; i < summary_shown(sheet, summary, use->lines.count, USUAL_LINES); i++)
        print_row(&table, summary, &use->lines.items[i]);
    table_end(&table);
    if (!table.rows)
        sheet_say(sheet, "\nNo line's memory was recorded.");
    if (table.rows && summary->profile.region)
        sheet_say(sheet, "These are the whole run's, and not the region's.");
    if (table.rows && !use->is_sampled)
        sheet_say(
            sheet,
            "MPYPROF_MEMORY=1 samples allocations, which tells more exactly what each line holds.");
    if (!sheet->json)
        return;
    json_count(sheet->json, "memory_limit_bytes", use->limit_bytes);
    json_open(sheet->json, "memory_curves", '[');
    FOR_EACH (rank, summary->profile.ranks)
        if (summary->per_rank || rank == use->largest)
            summary_json_memory_curve(sheet->json, &summary->profile, rank->rank);
    json_close(sheet->json, ']');
}
