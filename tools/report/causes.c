/*
 * This file prints the page's tables of waits, which name the causes and the critical path by line.
 */
#include "tools/report/report.h"

enum { CAUSE_ROWS = 8, CRITICAL_ROWS = 6, LABEL_COLUMNS = 120 };
#define SMALLEST_SHARE 0.005

static double figure_s(const struct line_cause *cause, bool is_critical)
{
    return is_critical ? cause->critical_s : cause->wait_s;
}

static int largest_first(const void *left, const void *right, void *context)
{
    const struct line_cause *a = *(const struct line_cause *const *)left;
    const struct line_cause *b = *(const struct line_cause *const *)right;
    bool is_critical = *(const bool *)context;
    return ORDER(figure_s(b, is_critical), figure_s(a, is_critical)) ?: ORDER(a, b);
}

static void print_cause(struct table *table, const struct summary *summary,
                        const struct line_cause *cause, bool is_critical)
{
    double whole_s = summary->waits.total_s;
    int64_t rank = cause->blamed_rank;
    const char *time_heading = "charged";
    const char *label_heading = "cause of the waiting";
    if (is_critical) {
        whole_s = summary->waits.critical_s;
        rank = cause->critical_rank;
        time_heading = "time";
        label_heading = "on the critical path";
    }
    double time_s = figure_s(cause, is_critical);
    struct words label;
    if (cause->site)
        label = wording_fit(summary_word_place(summary, cause->site, NULL).text, LABEL_COLUMNS);
    else
        label = summary_word_cause(summary, cause->cause);
    const struct cell cells[] = {
        {CELL_SECONDS(NULL, time_s), .heading = time_heading, .is_estimate = cause->site != NULL},
        {CELL_BAR(time_s / whole_s), .heading = ""},
        {CELL_SHARE(NULL, time_s / whole_s), .heading = "share"},
        {CELL_INTEGER(NULL, rank), .heading = "most on rank"},
        {CELL_WORDS(label.text), .heading = label_heading},
    };
    TABLE_PRINT_ROW(table, cells);
}

static void print_causes(struct sheet *sheet, const struct report *report, bool is_critical)
{
    const struct summary *summary = &report->summary;
    double whole_s = is_critical ? summary->waits.critical_s : summary->waits.total_s;
    ARRAY(const struct line_cause *) notable = {0};
    FOR_EACH (cause, report->causes.list)
        if (figure_s(cause, is_critical) > SMALLEST_SHARE * whole_s && !ARRAY_PUSH(notable, cause))
            trace_out_of_memory(summary->profile.trace);
    if (notable.count)
        qsort_r(notable.items, notable.count, sizeof(void *), largest_first, &is_critical);
    struct table table = table_begin(sheet, NULL, NULL);
    size_t most_rows = is_critical ? CRITICAL_ROWS : CAUSE_ROWS;
    for (size_t i = 0; i < notable.count && i < most_rows; i++)
        print_cause(&table, summary, notable.items[i], is_critical);
    table_end(&table);
    free(notable.items);
}

void report_print_waits(struct sheet *sheet, const struct report *report)
{
    summary_print_wait_sites(sheet, &report->summary);
    print_causes(sheet, report, false);
    print_causes(sheet, report, true);
    summary_print_rounds(sheet, &report->summary);
}
