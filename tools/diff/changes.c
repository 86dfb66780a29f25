/*
 * This file prints what changed between runs of the same width, and sets the order of all that
 * mpyprof-diff prints.
 */
#include "tools/diff/diff.h"

#include <inttypes.h>
#include <math.h>

enum { FUNCTIONS_SHOWN = 10, JSON_FORMAT_VERSION = 1 };

const char *const diff_figure_keys[COMPARED_FIGURES] = {
    "wall_s",        "import_s", "parallel",          "load_balance",
    "communication", "io_s",     "peak_memory_bytes", "peak_with_children_bytes"};

const char *diff_direction_name(enum direction direction)
{
    static const char *const names[] = {NULL, "same", "noise", "grew", "shrank"};
    return names[direction];
}

typedef struct words unit_words(double value);

static struct words with_sign(double value, unit_words *word)
{
    struct words words;
    if (word == wording_percent)
        TEXT_SET(words.text, "%+.1f pt", 100 * value);
    else if (value > 0)
        TEXT_SET(words.text, "+%s", word(value).text);
    else if (value < 0)
        TEXT_SET(words.text, "-%s", word(-value).text);
    else
        words = word(fabs(value));
    return words;
}

struct words diff_word_function(const struct function_profile *function)
{
    struct words words;
    TEXT_SET(words.text, "%s%s", wording_estimate_mark(function->estimated),
             wording_function(function, 40).text);
    return words;
}

/* The last column has `title` over `subject`. JSON gets the change as an object under `key`. */
static void print_change(struct table *table, const char *key, const struct change *change,
                         unit_words *word, const char *title, const char *subject)
{
    const struct shift *shift = &change->shift;
    struct words before = word(shift->before);
    struct words after = word(shift->after);
    struct words size = with_sign(change_size(change), word);
    struct words interval;
    TEXT_SET(interval.text, "%9s to %8s", with_sign(shift->low, word).text,
             with_sign(shift->high, word).text);
    const struct cell cells[] = {
        {CELL_REAL("before", shift->before), .heading = "before", .words = before.text},
        {CELL_REAL("after", shift->after), .heading = "after", .words = after.text},
        {CELL_REAL("change", change_size(change)), .heading = "change", .width = 9,
         .words = size.text},
        {CELL_REAL("low", shift->low)},
        {CELL_REAL("high", shift->high)},
        {CELL_FIGURE(interval.text), .heading = "interval", .width = 21,
         .is_absent = isnan(shift->low)},
        {CELL_SHARE("confidence", shift->confidence)},
        {CELL_TEXT("verdict", diff_direction_name(change->direction)), .heading = "", .width = 6},
        {CELL_WORDS(subject), .heading = title},
    };
    TABLE_OPEN_ROW(table, key, cells);
    table_close_row(table);
}

/* People see the functions that changed: first on the slowest rank, and then only in the mean. */
static void print_changed_functions(struct sheet *sheet, const struct diff *diff,
                                    const struct changes *changes, bool of_means)
{
    const char *title = "self time, on the rank where it is most";
    if (of_means)
        title = "self time, as a mean over the ranks";
    struct table table = table_begin(sheet, NULL, NULL);
    table.row_noun = "functions";
    FOR_EACH (function, changes->functions) {
        const struct change *change = &function->max;
        bool is_listed = change_is_real(&function->max) || diff->top;
        if (of_means) {
            change = &function->mean;
            is_listed = change_is_real(&function->mean) && !change_is_real(&function->max);
        }
        if (!is_listed)
            continue;
        if (table.of_rows < (diff->top ?: FUNCTIONS_SHOWN))
            print_change(&table, NULL, change, wording_seconds, title,
                         diff_word_function(function->function).text);
        table.of_rows++;
    }
    table_end(&table);
}

static void print_functions(struct sheet *sheet, const struct diff *diff,
                            const struct changes *changes)
{
    if (sheet_has_words(sheet)) {
        print_changed_functions(sheet, diff, changes, false);
        print_changed_functions(sheet, diff, changes, true);
        return;
    }
    struct table table = table_begin(sheet, "functions", NULL);
    for (size_t i = 0; i < changes->functions.count && (!diff->top || i < diff->top); i++) {
        const __auto_type row = &changes->functions.items[i];
        const struct cell cells[] = {DIFF_FUNCTION_CELLS(row->function)};
        TABLE_OPEN_ROW(&table, NULL, cells);
        print_change(&table, "max_s", &row->max, wording_seconds, NULL, NULL);
        print_change(&table, "mean_s", &row->mean, wording_seconds, NULL, NULL);
        table_close_row(&table);
    }
    table_end(&table);
}

/* Without children, the two peaks are the same. */
static bool is_worth_a_row(const struct changes *changes, size_t figure)
{
    const struct change *change = &changes->figures[figure];
    const struct change *alone = &changes->figures[FIGURE_MEMORY];
    if (change->direction == DIRECTION_UNKNOWN)
        return false;
    return figure != FIGURE_MEMORY_WITH_CHILDREN || change->shift.before != alone->shift.before ||
           change->shift.after != alone->shift.after;
}

static unit_words *unit_of(size_t figure)
{
    if (figure >= FIGURE_MEMORY)
        return wording_bytes;
    if (figure <= FIGURE_IMPORTS || figure == FIGURE_IO)
        return wording_seconds;
    return wording_percent;
}

static void print_figures(struct sheet *sheet, const struct changes *changes)
{
    static const char *const names[] = {"runtime",
                                        "imports",
                                        "parallel efficiency",
                                        "load balance",
                                        "communication efficiency",
                                        "file I/O",
                                        "peak memory",
                                        "peak with children"};
    struct table table = table_begin(sheet, NULL, NULL);
    for (size_t i = 0; i < COMPARED_FIGURES; i++)
        if (sheet->json || is_worth_a_row(changes, i))
            print_change(&table, diff_figure_keys[i], &changes->figures[i], unit_of(i), "figure",
                         names[i]);
    table_end(&table);
}

void diff_print_changes(struct table *table, const struct diff *diff, const struct changes *changes)
{
    struct sheet *sheet = table->sheet;
    const struct change *runtime = &changes->figures[FIGURE_RUNTIME];
    struct words outcome;
    if (change_is_real(runtime))
        TEXT_SET(outcome.text, "the runtime %s by %s", diff_direction_name(runtime->direction),
                 wording_percent(fabs(change_size(runtime)) / runtime->shift.before).text);
    else if (changes->any)
        TEXT_SET(outcome.text, "the runtime is alike, but other figures changed");
    else
        TEXT_SET(outcome.text, "no difference");
    sheet_say(sheet, "%s%zu run%s against %zu, on %" PRId64 " rank%s: %s.", table->rows ? "\n" : "",
              changes->runs_before, wording_plural(changes->runs_before), changes->runs_after,
              changes->ranks, wording_plural(changes->ranks), outcome.text);
    const struct cell cells[] = {
        {CELL_COUNT("ranks", changes->ranks)},
        {CELL_COUNT("runs_before", (int64_t)changes->runs_before)},
        {CELL_COUNT("runs_after", (int64_t)changes->runs_after)},
        {CELL_FLAG("differs", changes->any)},
    };
    TABLE_OPEN_ROW(table, NULL, cells);
    print_figures(sheet, changes);
    print_functions(sheet, diff, changes);
    table_close_row(table);
    if (isnan(runtime->shift.low))
        sheet_say(sheet,
                  "\nA single run cannot tell a change from noise. Those of 5%% of the runtime are "
                  "named.");
    else if (changes->has_enough_runs)
        sheet_say(sheet,
                  "\nFigures are medians. The intervals hold together with 95%% confidence.");
    else
        sheet_say(
            sheet,
            "\nFigures are medians. With so few runs each interval has %s confidence, and noise "
            "may pass.",
            wording_percent(runtime->shift.confidence).text);
}

void diff_print(const struct diff *diff, bool as_json)
{
    struct json json = {0};
    struct sheet sheet = {.format = SHEET_TEXT};
    if (as_json)
        sheet = (struct sheet){.format = SHEET_JSON, .json = &json};
    json_open(sheet.json, NULL, '{');
    json_count(sheet.json, "format_version", JSON_FORMAT_VERSION);
    struct table table = table_begin(&sheet, "comparisons", NULL);
    FOR_EACH (changes, diff->comparisons)
        diff_print_changes(&table, diff, changes);
    table_end(&table);
    table = table_begin(&sheet, "scaling", NULL);
    for (size_t i = 0; i < diff->scaling_count; i++) {
        if (i || diff->comparisons.count)
            sheet_say(&sheet, "%s", "");
        diff_print_study(&table, &diff->studies[i], diff->top);
    }
    table_end(&table);
    json_close(sheet.json, '}');
}
