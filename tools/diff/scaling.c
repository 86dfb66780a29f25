/*
 * This file prints the study of one program at several widths: its efficiency, the lost scaling and
 * the prediction.
 */
#include "common/file.h"
#include "tools/diff/diff.h"

#include <inttypes.h>
#include <math.h>

enum { LINES_SHOWN = 5, LINE_COLUMNS = 44 };

/* A loss below this share of the widest runtime is not worth a row. */
#define SMALLEST_LOSS 0.01
/* A time that changes by less than this share of what sharing it out would save is level. */
#define LEVEL_CHANGE 0.5

const char *diff_class_name(int cost_class)
{
    static const char *const names[COST_CLASSES] = {[CLASS_COMPUTE] = "compute",
                                                    [CLASS_COMMUNICATION] = "communication",
                                                    [CLASS_DEVICE_WAIT] = "device_wait",
                                                    [CLASS_IO] = "io",
                                                    [COST_OTHER] = "other"};
    return names[cost_class];
}

static const char *word_class(int cost_class)
{
    static const char *const words[COST_CLASSES] = {[CLASS_COMPUTE] = "computing",
                                                    [CLASS_COMMUNICATION] = "communication",
                                                    [CLASS_DEVICE_WAIT] = "GPU waiting",
                                                    [CLASS_IO] = "I/O",
                                                    [COST_OTHER] = "other time"};
    return words[cost_class];
}

static const char *word_trend(const struct scaling_loss *loss)
{
    double ideal_saving_s = loss->first_s - (loss->last_s - loss->lost_s);
    double change_s = loss->last_s - loss->first_s;
    if (fabs(change_s) < LEVEL_CHANGE * ideal_saving_s)
        return "does not shrink";
    if (change_s > 0)
        return "grows";
    return "shrinks slowly";
}

static struct words word_line(const struct sheet *sheet, const struct compared_line *line)
{
    struct words words = {"(no known line)"};
    if (line->file)
        TEXT_SET(words.text, "%s:%" PRId64 " %s", path_base(line->file), line->number,
                 line->source ? line->source : "");
    return wording_fit(words.text, sheet_room(sheet, LINE_COLUMNS));
}

static struct words word_classes(const struct lost_scaling *lost, double smallest_s)
{
    struct words words = {""};
    for (int cost_class = 0; cost_class < COST_CLASSES; cost_class++) {
        double lost_s = lost->classes[cost_class].lost_s;
        if (!(fabs(lost_s) >= smallest_s))
            continue;
        const char *separator = words.text[0] ? "," : ":";
        const char *sign = lost_s < 0 ? "-" : "";
        TEXT_ADD(words.text, "%s %s %s%s", separator, word_class(cost_class), sign,
                 wording_seconds(fabs(lost_s)).text);
    }
    return words;
}

/* Without a line, the loss is that of the whole class. */
static void print_loss(struct table *table, const struct scaling_loss *loss, int cost_class,
                       const struct compared_line *line)
{
    struct words what;
    TEXT_SET(what.text, "%s %s", word_class(cost_class), word_trend(loss));
    struct words place = {""};
    if (line)
        place = word_line(table->sheet, line);
    const struct cell cells[] = {
        {CELL_SECONDS("lost_s", loss->lost_s), .heading = "~lost", .is_estimate = true,
         .estimate_key = line ? "estimated" : NULL},
        {CELL_SECONDS("first_s", loss->first_s), .heading = "~from"},
        {CELL_SECONDS("last_s", loss->last_s), .heading = "~to"},
        {CELL_TEXT("class", diff_class_name(cost_class)), .heading = "what", .width = 28,
         .words = what.text},
        {CELL_WORDS(place.text), .heading = "line, on the rank that computes longest"},
    };
    TABLE_OPEN_ROW(table, NULL, cells);
    if (line && line->file) {
        const struct cell line_cells[] = {
            {CELL_TEXT("file", line->file)},
            {CELL_INTEGER("line", line->number)},
            {CELL_TEXT("source", line->source)},
        };
        TABLE_PRINT_OBJECT(table->sheet, "user_line", line_cells);
    } else if (line) {
        json_text(table->sheet->json, "user_line", NULL);
    }
    table_close_row(table);
}

static void print_lost_scaling(struct sheet *sheet, const struct scaling_study *study, size_t top)
{
    const struct lost_scaling *lost = &study->lost;
    const struct scaling *scaling = &study->scaling;
    bool has_words = sheet_has_words(sheet);
    double smallest_s = SMALLEST_LOSS * lost->total.last_s;
    if (has_words && !(lost->total.lost_s > smallest_s))
        return;
    sheet_say(sheet, "\nOn %" PRId64 " ranks, %s is lost%s.",
              scaling->steps.items[scaling->steps.count - 1].ranks,
              wording_seconds(lost->total.lost_s).text, word_classes(lost, smallest_s).text);
    json_real(sheet->json, "lost_s", lost->total.lost_s);
    struct table table = table_begin(sheet, "classes", NULL);
    for (int cost_class = 0; cost_class < COST_CLASSES && !has_words; cost_class++)
        print_loss(&table, &lost->classes[cost_class], cost_class, NULL);
    table_end(&table);
    double rest_s = lost->total.lost_s;
    table = table_begin(sheet, "lines", NULL);
    table.follows_text = true;
    FOR_EACH (line, lost->lines) {
        if (has_words && (table.rows == (top ?: LINES_SHOWN) || line->loss.lost_s < smallest_s))
            break;
        print_loss(&table, &line->loss, line->cost_class, line->line);
        rest_s -= line->loss.lost_s;
    }
    table_end(&table);
    if (fabs(rest_s) >= smallest_s)
        sheet_say(sheet, "The other lines together %s %s.", rest_s > 0 ? "lose" : "gain",
                  wording_seconds(fabs(rest_s)).text);
}

static void print_prediction(struct sheet *sheet, const struct prediction *prediction)
{
    const struct cell cells[] = {
        {CELL_COUNT("ranks", prediction->ranks)},
        {CELL_SECONDS("wall_s", prediction->runtime_s), .is_estimate = true,
         .estimate_key = "estimated"},
        {CELL_SECONDS("low_s", prediction->low_s)},
        {CELL_SECONDS("high_s", prediction->high_s)},
        {CELL_SHARE("efficiency", prediction->efficiency)},
        {CELL_COUNT("efficient_up_to_ranks", prediction->efficient_ranks)},
    };
    TABLE_PRINT_OBJECT(sheet, "prediction", cells);
    sheet_say(sheet, "\nEstimate for %" PRId64 " rank%s: %s (%s to %s), at an efficiency of %s.",
              prediction->ranks, wording_plural(prediction->ranks),
              wording_seconds(prediction->runtime_s).text, wording_seconds(prediction->low_s).text,
              wording_seconds(prediction->high_s).text,
              wording_percent(prediction->efficiency).text);
    if (prediction->efficient_ranks == TRACE_UNKNOWN)
        sheet_say(sheet,
                  "Efficiency is estimated to stay above %.0f%% up to %" PRId64 " ranks at least.",
                  100 * PREDICTION_EFFICIENCY, prediction->searched_ranks);
    else
        sheet_say(sheet, "Efficiency is estimated to fall below %.0f%% past %" PRId64 " rank%s.",
                  100 * PREDICTION_EFFICIENCY, prediction->efficient_ranks,
                  wording_plural(prediction->efficient_ranks));
    sheet_say(
        sheet,
        "This assumes that the measured trends go on, and that each rank has a core of its own.");
}

static void print_steps(struct sheet *sheet, const struct scaling *scaling)
{
    struct table table = table_begin(sheet, "steps", NULL);
    table.follows_text = true;
#define FIGURE_CELL(KIND, figure) KIND(diff_figure_keys[figure], step->figures[figure])
    FOR_EACH (step, scaling->steps) {
        struct words speedup;
        TEXT_SET(speedup.text, "%.2f", step->speedup);
        const struct cell cells[] = {
            {CELL_INTEGER("ranks", step->ranks), .heading = "ranks", .width = 7},
            {CELL_COUNT("runs", (int64_t)step->runs), .heading = "runs", .width = 5},
            {FIGURE_CELL(CELL_SECONDS, FIGURE_RUNTIME), .heading = "runtime", .width = 9},
            {CELL_REAL("speedup", step->speedup), .heading = "speed-up", .words = speedup.text},
            {CELL_SHARE("efficiency", step->efficiency), .heading = "efficiency", .width = 11},
            {CELL_SHARE("computation", step->computation), .heading = "computation", .width = 12},
            {FIGURE_CELL(CELL_SHARE, FIGURE_PARALLEL_EFFICIENCY)},
            {FIGURE_CELL(CELL_SHARE, FIGURE_LOAD_BALANCE), .heading = "load balance", .width = 13},
            {FIGURE_CELL(CELL_SHARE, FIGURE_COMMUNICATION), .heading = "communication",
             .width = 14},
            {FIGURE_CELL(CELL_SECONDS, FIGURE_IMPORTS)},
            {FIGURE_CELL(CELL_SECONDS, FIGURE_IO)},
            {FIGURE_CELL(CELL_REAL, FIGURE_MEMORY)},
            {FIGURE_CELL(CELL_REAL, FIGURE_MEMORY_WITH_CHILDREN)},
        };
        TABLE_PRINT_ROW(&table, cells);
    }
    table_end(&table);
}

static void print_obstacles(struct sheet *sheet, const struct scaling *scaling)
{
    int64_t first = scaling->steps.items[0].ranks;
    int64_t last = scaling->steps.items[scaling->steps.count - 1].ranks;
    if (scaling->obstacle_count)
        sheet_say(sheet, "\nWhat stops scaling, from %" PRId64 " to %" PRId64 " ranks:", first,
                  last);
    else
        sheet_say(sheet,
                  "\nFrom %" PRId64 " to %" PRId64
                  " ranks, no one function loses 5%% of the runtime.",
                  first, last);
    struct table table = table_begin(sheet, "obstacles", NULL);
    for (size_t i = 0; i < scaling->obstacle_count; i++) {
        const struct obstacle *obstacle = &scaling->obstacles[i];
        const struct cell cells[] = {
            DIFF_FUNCTION_CELLS(obstacle->function),
            {CELL_SECONDS("first_s", obstacle->first_s)},
            {CELL_SECONDS("last_s", obstacle->last_s)},
            {CELL_SECONDS("lost_s", obstacle->lost_s)},
        };
        TABLE_PRINT_ROW(&table, cells);
        sheet_say(sheet, "  %s goes from %s to %s, which is %s too long.",
                  diff_word_function(obstacle->function).text,
                  wording_seconds(obstacle->first_s).text, wording_seconds(obstacle->last_s).text,
                  wording_seconds(obstacle->lost_s).text);
    }
    table_end(&table);
}

void diff_print_study(struct table *table, const struct scaling_study *study, size_t top)
{
    struct sheet *sheet = table->sheet;
    const struct scaling *scaling = &study->scaling;
    const char *side = "before";
    if (scaling->sides == SIDE_BOTH)
        side = "both";
    else if (scaling->sides == SIDE_AFTER)
        side = "after";
    const struct cell cells[] = {
        {CELL_TEXT("side", side)},
        {CELL_FLAG("weak", scaling->is_weak)},
    };
    const char *kind = scaling->is_weak ? "Weak" : "Strong";
    if (scaling->sides == SIDE_BOTH)
        sheet_say(sheet, "%s scaling:", kind);
    else
        sheet_say(sheet, "%s scaling, %s:", kind, side);
    TABLE_OPEN_ROW(table, NULL, cells);
    print_steps(sheet, scaling);
    print_obstacles(sheet, scaling);
    print_lost_scaling(sheet, study, top);
    if (study->prediction.ranks)
        print_prediction(sheet, &study->prediction);
    table_close_row(table);
}
