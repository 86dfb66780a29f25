#include "tools/table.h"

#include "tools/wording.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/param.h>

enum { FIGURE_COLUMNS = 8, MOST_TEXT_COLUMNS = 120 };

static double real_of(const struct cell *cell)
{
    if (cell->unit == UNIT_GIGA)
        return cell->real / 1e9;
    return cell->real;
}

static void print_csv_text(const char *text)
{
    char printable[4 * TRACE_MAX_TEXT_BYTES + 8];
    text_printable(printable, sizeof printable, text);
    /* A spreadsheet would run the cell as a formula; the apostrophe makes it text. */
    char first = printable[strspn(printable, " ")];
    bool is_formula = first && strchr("=+-@", first);
    if (!is_formula && !strpbrk(printable, ",;\" ")) {
        fputs(printable, stdout);
        return;
    }
    putchar('"');
    if (is_formula)
        putchar('\'');
    for (const char *cursor = printable; *cursor; cursor++) {
        if (*cursor == '"')
            putchar('"');
        putchar(*cursor);
    }
    putchar('"');
}

static void print_csv_cell(const struct cell *cell)
{
    if (cell->unit == UNIT_TEXT)
        print_csv_text(cell->text ?: "");
    else if (cell->unit < UNIT_REAL && cell->integer >= 0)
        printf("%" PRId64, cell->integer);
    else if (cell->unit >= UNIT_REAL && isfinite(cell->real))
        printf(cell->unit == UNIT_REAL ? "%.12g" : "%.9f", real_of(cell));
}

/* `keys` starts with a key, which ends at a comma or at the end. */
static bool is_first_key(const char *keys, const char *key)
{
    return key && text_starts_with(keys, key) && strlen(key) == strcspn(keys, ",");
}

static struct csv_column find_csv_column(const char *keys, const struct cell *cells, size_t count)
{
    struct csv_column column = {.cell = -1};
    for (size_t i = 0; i < count; i++) {
        if (is_first_key(keys, cells[i].csv_key ?: cells[i].key))
            column = (struct csv_column){.cell = (short)i};
        else if (is_first_key(keys, cells[i].estimate_key))
            column = (struct csv_column){.cell = (short)i, .is_estimate_flag = true};
    }
    return column;
}

/*
 * If several cells have the same key, the last counts. An inner row's cell comes after the outer
 * row's.
 */
static void find_csv_columns(struct table *table, const struct cell *cells, size_t count)
{
    const char *keys = table->csv_keys;
    while (*keys && table->csv_column_count < TABLE_MOST_CSV_COLUMNS) {
        struct csv_column column = find_csv_column(keys, cells, count);
        if (column.cell < 0) {
            column = find_csv_column(keys, table->outer_cells, table->outer_count);
            column.is_outer = true;
        }
        table->csv_columns[table->csv_column_count++] = column;
        keys += strcspn(keys, ",");
        keys += *keys == ',';
    }
}

static void print_csv_row(struct table *table, const struct cell *cells, size_t count)
{
    if (!table->csv_column_count)
        find_csv_columns(table, cells, count);
    for (size_t i = 0; i < table->csv_column_count; i++) {
        struct csv_column column = table->csv_columns[i];
        const struct cell *row = column.is_outer ? table->outer_cells : cells;
        if (i)
            putchar(',');
        if (column.cell < 0 || row[column.cell].is_absent)
            continue;
        if (column.is_estimate_flag)
            putchar(row[column.cell].is_estimate ? '1' : '0');
        else
            print_csv_cell(&row[column.cell]);
    }
    putchar('\n');
}

static bool is_in_json(const struct cell *cell)
{
    return cell->key && !cell->is_absent;
}

static void print_json_value(struct json *json, const char *key, const struct cell *cell)
{
    if (cell->unit == UNIT_TEXT)
        json_text(json, key, cell->text);
    else if (cell->unit == UNIT_FLAG)
        json_flag(json, key, cell->integer);
    else if (cell->unit < UNIT_REAL)
        json_count(json, key, cell->integer);
    else
        json_real(json, key, real_of(cell));
}

static void open_json_row(struct json *json, const char *key, const struct cell *cells,
                          size_t count)
{
    json_open(json, key, '{');
    for (const struct cell *cell = cells; cell < cells + count; cell++) {
        if (is_in_json(cell))
            print_json_value(json, cell->key, cell);
        if (cell->estimate_key && !cell->is_absent)
            json_flag(json, cell->estimate_key, cell->is_estimate);
    }
}

/* Prints the row's one value for the list whose turn it is. The first row opens that list. */
static void add_to_list(struct table *table, const struct cell *cells, size_t count)
{
    if (!table->lists.is_open) {
        while (table->lists.cell + 1 < count && !is_in_json(&cells[table->lists.cell]))
            table->lists.cell++;
        for (size_t i = table->lists.cell + 1; i < count; i++)
            table->lists.has_next |= is_in_json(&cells[i]);
        json_open(table->sheet->json, cells[table->lists.cell].key, '[');
        table->lists.is_open = true;
    }
    if (table->row_is_unknown)
        json_text(table->sheet->json, NULL, NULL);
    else
        print_json_value(table->sheet->json, NULL, &cells[table->lists.cell]);
}

static struct words word_value(const struct cell *cell)
{
    struct words words = {"-"};
    switch (cell->unit) {
    case UNIT_TEXT:
        if (!cell->text)
            return words;
        return wording_fit(cell->text, cell->width ?: MOST_TEXT_COLUMNS);
    case UNIT_FLAG:
        TEXT_SET(words.text, "%s", cell->integer ? "yes" : "no");
        return words;
    case UNIT_INTEGER:
        if (cell->integer >= 0)
            TEXT_SET(words.text, "%" PRId64, cell->integer);
        return words;
    case UNIT_COUNT:
        return wording_count(cell->integer);
    case UNIT_BYTES:
        return wording_bytes((double)cell->integer);
    case UNIT_MEMORY:
        return wording_memory(cell->integer);
    case UNIT_REAL:
        if (isfinite(cell->real))
            TEXT_SET(words.text, "%.3g", cell->real);
        return words;
    case UNIT_SECONDS:
        return wording_seconds(cell->real);
    case UNIT_SHARE:
        return wording_percent(cell->real);
    case UNIT_PERCENT:
        return wording_percent(cell->real / 100);
    case UNIT_GIGA:
        return wording_giga(cell->real);
    case UNIT_BAR:
        words.text[0] = '\0';
        for (int i = 0; i < cell->width && i + 0.5 < cell->real * cell->width; i++)
            TEXT_ADD(words.text, "#");
        return words;
    }
    return words;
}

/* The result lies in `room`, or in the cell. */
static const char *word_cell(const struct cell *cell, struct words *room)
{
    if (cell->words)
        return cell->words;
    *room = word_value(cell);
    if (cell->is_estimate && cell->heading[0] != '~') {
        struct words exact = *room;
        TEXT_SET(room->text, "~%s", exact.text);
    }
    return room->text;
}

static bool is_worded(const struct cell *cell)
{
    return cell->heading && !cell->is_absent;
}

static bool is_figure(const struct cell *cell)
{
    return cell->unit != UNIT_TEXT && cell->unit != UNIT_BAR;
}

/* Figures stand to the right and texts to the left. What is too wide borrows from the next cell. */
static void print_text_row(struct table *table, const struct cell *cells, size_t count,
                           bool as_headings)
{
    int printed = 0; /* in columns */
    int end = 0;     /* of the previous cell's room */
    for (const struct cell *cell = cells; cell < cells + count; cell++) {
        if (!is_worded(cell))
            continue;
        struct words room;
        const char *text = as_headings ? cell->heading : word_cell(cell, &room);
        int columns = wording_columns(text);
        int gap = is_figure(cell) ? 1 : 2;
        int start = 0;
        if (end)
            start = end + gap;
        table->last_column_at = start;
        end = start + (cell->width ?: FIGURE_COLUMNS);
        if (!text[0])
            continue;
        if (is_figure(cell))
            start = end - columns;
        int earliest = 0;
        if (printed)
            earliest = printed + gap;
        start = MAX(start, earliest);
        printf("%*s%s", start - printed, "", text);
        printed = start + columns;
    }
    putchar('\n');
}

static const char *page_class_of(const struct cell *cell)
{
    if (is_figure(cell))
        return "number";
    if (cell->unit == UNIT_BAR)
        return "bar";
    return "words";
}

/* A page's table is {"columns": [[heading, class]], "rows": [[words, or a bar's share]]}. */
static void open_page_table(struct json *page, const struct cell *cells, size_t count)
{
    json_open(page, NULL, '{');
    json_open(page, "columns", '[');
    for (const struct cell *cell = cells; cell < cells + count; cell++) {
        if (!is_worded(cell))
            continue;
        json_open(page, NULL, '[');
        json_text(page, NULL, cell->heading);
        json_text(page, NULL, page_class_of(cell));
        json_close(page, ']');
    }
    json_close(page, ']');
    json_open(page, "rows", '[');
}

static void print_page_row(struct json *page, const struct cell *cells, size_t count)
{
    json_open(page, NULL, '[');
    for (const struct cell *cell = cells; cell < cells + count; cell++) {
        struct words room;
        if (is_worded(cell) && cell->unit == UNIT_BAR)
            json_real(page, NULL, cell->real);
        else if (is_worded(cell))
            json_text(page, NULL, word_cell(cell, &room));
    }
    json_close(page, ']');
}

static void print_worded_row(struct table *table, const struct cell *cells, size_t count)
{
    struct json *page = table->sheet->page;
    size_t columns = 0;
    for (size_t i = 0; i < count; i++)
        columns += is_worded(&cells[i]);
    if (!columns)
        return;
    if (!table->worded_columns && page) {
        open_page_table(page, cells, count);
    } else if (!table->worded_columns) {
        if (!table->follows_text)
            putchar('\n');
        print_text_row(table, cells, count, true);
    }
    table->worded_columns = columns;
    if (page)
        print_page_row(page, cells, count);
    else
        print_text_row(table, cells, count, false);
}

struct table table_begin(struct sheet *sheet, const char *key, const char *csv_keys)
{
    if (key)
        json_open(sheet->json, key, '[');
    if (sheet->format == SHEET_CSV && csv_keys && !sheet->has_csv_header) {
        puts(csv_keys);
        sheet->has_csv_header = true;
    }
    return (struct table){.sheet = sheet, .key = key, .csv_keys = csv_keys};
}

void table_open_row(struct table *table, const char *key, const struct cell *cells, size_t count)
{
    struct sheet *sheet = table->sheet;
    if (!table->depth) {
        table->rows++;
        table->outer_cells = cells;
        table->outer_count = count;
    }
    if (sheet_has_words(sheet))
        print_worded_row(table, cells, count);
    else if (sheet->json && table->lists.is_active)
        add_to_list(table, cells, count);
    else if (sheet->json)
        open_json_row(sheet->json, key, cells, count);
    else if (table->csv_keys && table->depth == (table->has_inner_csv ? 1 : 0))
        print_csv_row(table, cells, count);
    table->depth++;
}

void table_close_row(struct table *table)
{
    if (!--table->depth)
        table->outer_cells = NULL;
    if (!table->lists.is_active)
        json_close(table->sheet->json, '}');
}

void table_print_remark(struct table *table, const char *words)
{
    struct json *page = table->sheet->page;
    if (table->sheet->format == SHEET_TEXT)
        printf("%*s%s\n", table->last_column_at, "", words);
    json_open(page, NULL, '[');
    for (size_t i = 1; i <= table->worded_columns; i++)
        json_text(page, NULL, i == table->worded_columns ? words : "");
    json_close(page, ']');
}

bool table_next_pass(struct table *table)
{
    if (table->lists.is_open)
        json_close(table->sheet->json, ']');
    if (table->lists.is_active)
        table->lists.cell++;
    else
        table->lists.cell = 0;
    table->lists.is_active = !table->lists.is_active || table->lists.has_next;
    table->lists.is_open = false;
    table->lists.has_next = false;
    return table->lists.is_active;
}

void table_end(struct table *table)
{
    struct sheet *sheet = table->sheet;
    if (table->key)
        json_close(sheet->json, ']');
    if (table->worded_columns) {
        json_close(sheet->page, ']');
        json_close(sheet->page, '}');
    }
    if (table->of_rows > table->rows) {
        const char *noun = table->row_noun ?: "rows";
        const char *advice = sheet->page ? "" : "; --top N shows N";
        sheet_say(sheet, "%*s(%zu more %s%s)", table->last_column_at, "",
                  table->of_rows - table->rows, noun, advice);
    }
}

void table_print_object(struct sheet *sheet, const char *key, const struct cell *cells,
                        size_t count)
{
    struct table table = table_begin(sheet, NULL, NULL);
    table_open_row(&table, key, cells, count);
    table_close_row(&table);
    table_end(&table);
}
