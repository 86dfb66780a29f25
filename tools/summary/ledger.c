/* This file prints the ledger's rows and, for people, their sums by class. */
#include "tools/summary/summary.h"

#include <inttypes.h>

enum { TEXT_ROWS = 20, PLACE_COLUMNS = 50 };

static void print_row(struct table *table, const struct summary *summary,
                      const struct ledger_row *row)
{
    const struct function_profile *place = row->site ?: row->function;
    struct words label = {""};
    if (sheet_has_words(table->sheet))
        label = summary_word_place(summary, row->site, row->function);
    const struct cell cells[] = {
        {CELL_INTEGER("rank", row->rank), .heading = "rank", .width = 6},
        {CELL_INTEGER("thread", row->thread), .heading = "thread", .width = 6},
        {CELL_NAME("phase", phase_name(row->phase)), .heading = "phase", .width = 9},
        {CELL_NAME("function", wording_name_of(row->function))},
        {CELL_NAME("file", wording_file_of(place))},
        {CELL_INTEGER("line", row->site ? row->site->line : TRACE_UNKNOWN)},
        {CELL_NAME("class", ledger_class_name(row->time_class)), .heading = "class", .width = 13},
        {CELL_SECONDS("time_s", row->time_s), .heading = "time", .is_estimate = row->estimated,
         .estimate_key = "estimated"},
        {CELL_INTEGER("pid", row->pid)},
        {CELL_REAL("weight", row->weight)},
        {CELL_SECONDS("in_runtime_s", row->in_runtime_s)},
        {CELL_NAME(NULL, label.text), .heading = "line (~ is an estimate)", .width = PLACE_COLUMNS},
    };
    TABLE_PRINT_ROW(table, cells);
}

static void print_rows(struct sheet *sheet, const struct summary *summary, const ledger_rows *rows)
{
    struct table table = table_begin(
        sheet, "ledger",
        "rank,thread,phase,function,file,line,class,time_s,estimated,pid,weight,in_runtime_s");
    table.of_rows = rows->count;
    for (size_t i = 0; i < summary_shown(sheet, summary, rows->count, TEXT_ROWS); i++)
        print_row(&table, summary, &rows->items[i]);
    table_end(&table);
}

/* These sums are means over the ranks. */
struct class_sums {
    double main_s[PHASE_COUNT]; /* the last is the sum of all phases */
    double others_s;
};

static void add_row(struct class_sums *sums, const struct ledger_row *row, double time_s)
{
    if (row->thread) {
        sums->others_s += time_s;
        return;
    }
    sums->main_s[PHASE_WHOLE_RUN] += time_s;
    if (row->phase != PHASE_WHOLE_RUN)
        sums->main_s[row->phase] += time_s;
}

static void print_classes(struct sheet *sheet, const struct summary *summary)
{
    struct class_sums sums[LEDGER_CLASS_COUNT + 1] = {0}; /* the last is the sum of all classes */
    FOR_EACH (row, summary->ledger.rows) {
        double time_s = row->time_s * row->weight / (double)summary->profile.ranks_present;
        add_row(&sums[row->time_class], row, time_s);
        add_row(&sums[LEDGER_CLASS_COUNT], row, time_s);
    }
    bool has_loop = summary->phases.steps > 0;
    struct table table = table_begin(sheet, NULL, NULL);
    for (enum ledger_class each = 0; each <= LEDGER_CLASS_COUNT; each++) {
        const struct class_sums *sum = &sums[each];
        const struct cell cells[] = {
            {CELL_SECONDS(NULL, sum->main_s[PHASE_START_UP]), .heading = "start-up", .width = 9,
             .is_absent = !has_loop},
            {CELL_SECONDS(NULL, sum->main_s[PHASE_LOOP]), .heading = "main loop", .width = 9,
             .is_absent = !has_loop},
            {CELL_SECONDS(NULL, sum->main_s[PHASE_SHUTDOWN]), .heading = "exit", .width = 9,
             .is_absent = !has_loop},
            {CELL_SECONDS(NULL, sum->main_s[PHASE_WHOLE_RUN]), .heading = "main thread",
             .width = 12},
            {CELL_SECONDS(NULL, sum->others_s), .heading = "other threads", .width = 14},
            {CELL_WORDS(each == LEDGER_CLASS_COUNT ? "all" : ledger_class_name(each)),
             .heading = "class (estimated mean over ranks)"},
        };
        if (sum->main_s[PHASE_WHOLE_RUN] + sum->others_s > 0)
            TABLE_PRINT_ROW(&table, cells);
    }
    table_end(&table);
}

static int busy_and_long_first(const void *left, const void *right)
{
    const struct ledger_row *a = left;
    const struct ledger_row *b = right;
    int order = ORDER(a->time_class == LEDGER_IDLE, b->time_class == LEDGER_IDLE);
    return order ?: ORDER(b->time_s, a->time_s) ?: ORDER(a->rank, b->rank);
}

void summary_print_ledger(struct sheet *sheet, const struct summary *summary)
{
    const struct ledger *ledger = &summary->ledger;
    if (!sheet_has_words(sheet)) {
        print_rows(sheet, summary, &ledger->rows);
        return;
    }
    ledger_rows sorted = {0};
    if (!ARRAY_RESERVE(sorted, ledger->rows.count + 1) || !sorted.items) {
        trace_out_of_memory(summary->profile.trace);
        return;
    }
    FOR_EACH (row, ledger->rows)
        sorted.items[sorted.count++] = *row;
    SORT(sorted, busy_and_long_first);
    print_classes(sheet, summary);
    print_rows(sheet, summary, &sorted);
    if ((int64_t)ledger->ranks < summary->profile.ranks_present)
        sheet_say(sheet, "  (%zu ranks stand for all %" PRId64 "; --per-rank reads every one)",
                  ledger->ranks, summary->profile.ranks_present);
    free(sorted.items);
}
