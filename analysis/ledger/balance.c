#include "analysis/ledger/balance.h"

#include <math.h>

#define ROUNDING_SHARE 1e-3 /* a row that changes by less stays exact */

/*
 * Each class that a rank's division measures is a group, and all other classes together are one
 * more.
 */
enum group { GROUP_COMMUNICATION, GROUP_IO, GROUP_DEVICE_WAIT, GROUP_OTHERS, GROUP_COUNT };

static const enum ledger_class class_by_group[GROUP_COUNT] = {
    [GROUP_COMMUNICATION] = LEDGER_COMMUNICATION,
    [GROUP_IO] = LEDGER_IO,
    [GROUP_DEVICE_WAIT] = LEDGER_DEVICE_WAIT,
    [GROUP_OTHERS] = LEDGER_UNSAMPLED,
};

/* Work is likelier to lie within the runtime in the phases that come first here. */
static const enum phase likeliest_first[PHASE_COUNT] = {PHASE_LOOP, PHASE_WHOLE_RUN, PHASE_SHUTDOWN,
                                                        PHASE_START_UP};

/* A cell is one group in one phase. */
struct cell {
    double rows_s;     /* what its rows add up to */
    double likely_s;   /* the part of `rows_s` that the rows place within the runtime */
    double possible_s; /* the part that is not known to lie outside the runtime */
    double inside_s;   /* what the rows are to add up to within the runtime */
    double outside_s;  /* what the rows are to add up to outside the runtime */
};

struct balance {
    ledger_rows *rows;
    size_t first_row;
    struct cell cells[PHASE_COUNT][GROUP_COUNT];
};

static enum group group_of(const struct ledger_row *row)
{
    enum group group = 0;
    while (group < GROUP_OTHERS && class_by_group[group] != row->time_class)
        group++;
    return group;
}

static struct cell *cell_of(struct balance *balance, const struct ledger_row *row)
{
    if (row->thread)
        return NULL;
    return &balance->cells[row->phase][group_of(row)];
}

/*
 * Takes time out of a room. GROUP_OTHERS holds all of a phase until the measured groups have taken
 * their parts.
 */
static double take(double *room_s, double *left_s, double wanted_s)
{
    double taken_s = fmax(fmin(fmin(wanted_s, *room_s), *left_s), 0);
    *room_s -= taken_s;
    *left_s -= taken_s;
    return taken_s;
}

/* A group that was not measured lasts as long as its rows say. */
static void place_group(struct balance *balance, enum group group, double measured_s)
{
    double rows_s = 0;
    double likely_s = 0;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        rows_s += balance->cells[phase][group].rows_s;
        likely_s += balance->cells[phase][group].likely_s;
    }
    double inside_s = isnan(measured_s) ? likely_s : measured_s;
    double outside_s = rows_s - inside_s;
    enum { LIKELY, POSSIBLE, ANYWHERE, PASSES };
    for (int pass = 0; pass < PASSES; pass++) {
        for (int i = 0; i < PHASE_COUNT; i++) {
            /* The files that have no calls in the tree are those that imports read. */
            bool starts_early = pass == ANYWHERE && group == GROUP_IO;
            struct cell *cells = balance->cells[starts_early ? i : (int)likeliest_first[i]];
            struct cell *cell = &cells[group];
            const double wanted_s[PASSES] = {
                [LIKELY] = cell->likely_s, [POSSIBLE] = cell->possible_s, [ANYWHERE] = INFINITY};
            cell->inside_s +=
                take(&cells[GROUP_OTHERS].inside_s, &inside_s, wanted_s[pass] - cell->inside_s);
        }
    }
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        struct cell *cells = balance->cells[phase];
        cells[group].outside_s = take(&cells[GROUP_OTHERS].outside_s, &outside_s,
                                      cells[group].rows_s - cells[group].inside_s);
    }
}

static void draw_up(struct balance *balance, const struct rank_phases *phases)
{
    for (size_t i = balance->first_row; i < balance->rows->count; i++) {
        const struct ledger_row *row = &balance->rows->items[i];
        struct cell *cell = cell_of(balance, row);
        if (!cell)
            continue;
        cell->rows_s += row->time_s;
        cell->likely_s += row->in_runtime_s;
        cell->possible_s += row->placing == PLACING_KNOWN ? row->in_runtime_s : row->time_s;
    }
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        struct cell *others = &balance->cells[phase][GROUP_OTHERS];
        others->inside_s = phases->in_runtime_s[phase];
        others->outside_s = fmax(rank_phases_length_s(phases, phase) - others->inside_s, 0);
    }
    place_group(balance, GROUP_COMMUNICATION, phases->rank->comm_s);
    place_group(balance, GROUP_IO, phases->rank->io_s);
    place_group(balance, GROUP_DEVICE_WAIT, phases->rank->device_wait_s);
}

/* Estimated rows shrink first, and exact ones only if that is not enough. */
static void resize_rows(struct balance *balance, const struct cell *cell, double change_s)
{
    struct ledger_row *first = balance->rows->items + balance->first_row;
    struct ledger_row *end = balance->rows->items + balance->rows->count;
    double estimated_s = 0;
    for (const struct ledger_row *row = first; row < end; row++)
        if (cell_of(balance, row) == cell && row->estimated)
            estimated_s += row->time_s;
    bool resizes_all = estimated_s <= fabs(change_s);
    double resized_s = estimated_s;
    if (resizes_all)
        resized_s = cell->rows_s;
    double factor = 1 + change_s / resized_s;
    for (struct ledger_row *row = first; row < end; row++) {
        if (cell_of(balance, row) != cell || !(row->estimated || resizes_all))
            continue;
        row->time_s *= factor;
        row->in_runtime_s *= factor;
        row->estimated |= fabs(factor - 1) > ROUNDING_SHARE;
    }
}

/*
 * Returns how much of a row can move into the runtime. The amount that can move out of it is
 * negative.
 */
static double movable_part_s(const struct ledger_row *row, bool moves_in)
{
    if (moves_in)
        return row->time_s - row->in_runtime_s;
    return -row->in_runtime_s;
}

/*
 * Moves time of the rows that have this `placing` into the runtime, or out of it. Returns how much
 * it has moved.
 */
static double move_rows(struct balance *balance, const struct cell *cell, enum placing placing,
                        double wanted_s)
{
    struct ledger_row *first = balance->rows->items + balance->first_row;
    struct ledger_row *end = balance->rows->items + balance->rows->count;
    double movable_s = 0;
    for (const struct ledger_row *row = first; row < end; row++)
        if (cell_of(balance, row) == cell && row->placing == placing)
            movable_s += movable_part_s(row, wanted_s > 0);
    double share = 0;
    if (movable_s != 0)
        share = fmin(wanted_s / movable_s, 1);
    for (struct ledger_row *row = first; row < end; row++)
        if (cell_of(balance, row) == cell && row->placing == placing)
            row->in_runtime_s += share * movable_part_s(row, wanted_s > 0);
    return share * movable_s;
}

static bool fit_cell(struct balance *balance, enum phase phase, enum group group,
                     struct ledger_row blank)
{
    const struct cell *cell = &balance->cells[phase][group];
    double missing_s = cell->inside_s + cell->outside_s - cell->rows_s;
    double tolerated_s = 0;
    if (group != GROUP_OTHERS)
        tolerated_s = ROUNDING_SHARE * cell->rows_s;
    if (missing_s > fmax(tolerated_s, LEDGER_SHORTEST_S)) {
        blank.phase = phase;
        blank.time_class = class_by_group[group];
        blank.time_s = missing_s;
        blank.estimated = true;
        if (!ARRAY_PUSH(*balance->rows, blank))
            return false;
    } else if (fabs(missing_s) > LEDGER_SHORTEST_S) {
        resize_rows(balance, cell, missing_s);
    }
    double wanted_s = cell->inside_s;
    for (size_t i = balance->first_row; i < balance->rows->count; i++)
        if (cell_of(balance, &balance->rows->items[i]) == cell)
            wanted_s -= balance->rows->items[i].in_runtime_s;
    for (enum placing placing = 0; placing < PLACING_COUNT; placing++)
        if (fabs(wanted_s) > LEDGER_SHORTEST_S)
            wanted_s -= move_rows(balance, cell, placing, wanted_s);
    return true;
}

bool balance_rows(ledger_rows *rows, size_t first_row, const struct rank_phases *phases,
                  struct ledger_row blank)
{
    struct balance balance = {.rows = rows, .first_row = first_row};
    draw_up(&balance, phases);
    bool well = true;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        for (enum group group = 0; group < GROUP_COUNT && well; group++)
            well = fit_cell(&balance, phase, group, blank);
    return well;
}
