#include "tools/page/source_view.h"

#include "analysis/ledger/line_parts.h"
#include "analysis/waits/line_causes.h"
#include "tools/page/source_files.h"
#include "tools/summary/summary.h"
#include "tools/wording.h"

#include <math.h>

/* A strip is one line's cells on one rank, for one use of time. Each cell takes two digits. */
enum { MOST_STRIPS = 4000, MOST_TEXT_BYTES = 1500000, BASE = 36, LEVELS = BASE * BASE };

static double sum_of(const double *cells_s)
{
    double sum_s = 0;
    for (int cell = 0; cell < GRID_CELLS; cell++)
        sum_s += cells_s[cell];
    return sum_s;
}

/* The digits give each cell's part of the largest, and the page scales them to add up again. */
static void print_cells(struct json *json, const char *key, const double *cells_s)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyz";
    double most_s = 0;
    for (int cell = 0; cell < GRID_CELLS; cell++)
        most_s = fmax(most_s, cells_s[cell]);
    char text[2 * GRID_CELLS + 1] = "";
    for (size_t cell = 0; cell < GRID_CELLS && most_s > 0 && isfinite(most_s); cell++) {
        long level = lround(fmax(cells_s[cell], 0) / most_s * (LEVELS - 1));
        text[2 * cell] = digits[level / BASE];
        text[2 * cell + 1] = digits[level % BASE];
    }
    json_name(json, key, text);
}

/*
 * Prints each strip as the position of its rank, its use, its seconds and its cells. Returns the
 * number of strips.
 */
static size_t print_strips(struct json *json, const struct line_grid *grid,
                           const struct grid_line *line)
{
    size_t count = 0;
    json_open(json, "strips", '[');
    for (size_t position = 0; position < grid->rank_count; position++) {
        for (enum time_use use = 0; use < USE_COUNT; use++) {
            const double *cells_s = line->cells_s[position][use];
            if (!cells_s)
                continue;
            json_open(json, NULL, '[');
            json_count(json, NULL, (int64_t)position);
            json_text(json, NULL, time_use_name(use));
            json_real(json, NULL, sum_of(cells_s));
            print_cells(json, NULL, cells_s);
            json_close(json, ']');
            count++;
        }
    }
    json_close(json, ']');
    return count;
}

static void print_part(struct json *json, const struct line_part *part)
{
    const struct function_profile *function = part->function;
    struct words name = {""};
    if (function && function->kind == FUNCTION_PYTHON)
        name = wording_package_function(function);
    else if (function)
        name = summary_word_native(function);
    json_open(json, NULL, '{');
    json_name(json, "name", name.text);
    json_text(json, "class", summary_word_class(part->time_class));
    json_text(json, "use", time_use_name(time_use_of_class(part->time_class)));
    json_real(json, "share", part->share);
    json_close(json, '}');
}

static void print_parts(struct json *json, struct user_lines *lines, struct user_line line)
{
    user_lines_explain(lines, &line);
    if (line.library)
        json_text(json, "library", wording_package_function(line.library).text);
    struct line_parts parts = line_parts_find(lines, &line);
    json_count(json, "parts_rank", line.rank);
    json_open(json, "parts", '[');
    for (size_t i = 0; i < parts.count; i++)
        print_part(json, &parts.list[i]);
    json_close(json, ']');
}

static void print_consequences(struct json *json, const struct source_view *view,
                               const struct grid_line *line)
{
    double gain_s = NAN;
    if (view->gains_s)
        gain_s = view->gains_s[line - view->grid->lines.items];
    json_real(json, "gain_s", gain_s);
    const struct line_cause *cause = NULL;
    if (view->causes)
        cause = line_causes_of(view->causes, line->line.site);
    if (!cause || !(cause->wait_s > 0)) {
        json_real(json, "caused_s", view->causes ? 0 : NAN);
        return;
    }
    json_real(json, "caused_s", cause->wait_s);
    json_count(json, "blamed_rank", cause->blamed_rank);
    print_cells(json, "caused_cells", cause->cells_s);
}

/* Returns the number of the line's strips. */
static size_t print_line(struct json *json, const struct source_view *view,
                         const struct grid_line *line)
{
    const struct function_profile *site = line->line.site;
    json_open(json, NULL, '{');
    json_text(json, "file", site->file);
    json_count(json, "line", site->line);
    json_text(json, "source", user_lines_indented_source(view->lines, site));
    json_text(json, "function", wording_name_of(line->line.function));
    json_flag(json, "estimated", line->estimated);
    json_flag(json, "is_placed", line->unplaced_s <= line->mean_s / 2);
    print_consequences(json, view, line);
    print_parts(json, view->lines, line->line);
    size_t strips = print_strips(json, view->grid, line);
    json_close(json, '}');
    return strips;
}

static void print_axes(struct json *json, const struct line_grid *grid)
{
    json_integers(json, "edges_ns", grid->edges_ns, GRID_CELLS + 1);
    struct cell_range loop = grid->phases[PHASE_LOOP];
    const int64_t loop_ns[] = {grid->edges_ns[loop.first], grid->edges_ns[loop.end]};
    if (loop.end - loop.first < GRID_CELLS)
        json_integers(json, "loop_ns", loop_ns, COUNT_OF(loop_ns));
    json_open(json, "ranks", '[');
    for (size_t position = 0; position < grid->rank_count; position++) {
        json_open(json, NULL, '{');
        json_count(json, "rank", grid->ranks[position].rank);
        json_real(json, "share", grid->ranks[position].share);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void source_view_print(struct json *json, const struct source_view *view)
{
    const struct line_grid *grid = view->grid;
    json_open(json, "source", '{');
    json_count(json, "ranks_present", view->lines->profile->ranks_present);
    print_axes(json, grid);
    size_t printed = 0;
    size_t strips = 0;
    json_open(json, "lines", '[');
    while (printed < grid->lines.count && strips < MOST_STRIPS / view->views_on_page)
        strips += print_line(json, view, &grid->lines.items[printed++]);
    json_close(json, ']');
    json_flag(json, "lines_are_cut", printed < grid->lines.count || printed == GRID_MOST_LINES);
    source_files_print(json, grid, view->lines, MOST_TEXT_BYTES / view->views_on_page);
    json_close(json, '}');
}
