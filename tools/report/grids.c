/*
 * This file prints the heat map and the communication matrix. Neighbouring ranks share a cell if
 * there are many ranks.
 */
#include "analysis/phases/start_up.h"
#include "tools/report/report.h"

#include <math.h>

enum { HEAT_ROWS = 24, HEAT_COLUMNS = 256, MATRIX_SIDE = 128 };
/* A function gets no row if it takes less than this share of the runtime on every rank. */
#define SMALLEST_SHARE 0.002

struct heat {
    size_t rows;
    const struct function_profile *functions[HEAT_ROWS];
    /* Each figure is the most on any of a column's ranks, or NaN if all of them are missing. */
    double own_s[HEAT_ROWS][HEAT_COLUMNS];
    double useful_s[HEAT_COLUMNS];
    double mpi_s[HEAT_COLUMNS];
    double inclusive_s[HEAT_ROWS][HEAT_COLUMNS];
    double io_s[HEAT_COLUMNS];
    double device_wait_s[HEAT_COLUMNS];
    double computing_s[HEAT_COLUMNS];
    double blocked_s[HEAT_COLUMNS];
    double descheduled_s[HEAT_COLUMNS];
};

static size_t row_of(const struct heat *heat, const struct function_profile *function)
{
    size_t row = 0;
    while (row < heat->rows && heat->functions[row] != function)
        row++;
    return row;
}

static void add_row(struct heat *heat, const struct function_profile *function)
{
    if (function && heat->rows < HEAT_ROWS && row_of(heat, function) == heat->rows)
        heat->functions[heat->rows++] = function;
}

static void choose_rows(struct heat *heat, const struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    for (size_t i = 0; i < findings_shown(&summary->findings); i++)
        add_row(heat, summary->findings.list[i].function);
    add_row(heat, summary->verdict.function);
    bool *is_start_up = start_up_find(profile);
    for (size_t i = 0; i < profile->ranked.count && is_start_up; i++) {
        const struct function_profile *function = profile->ranked.items[i];
        if (!is_start_up[function->id] &&
            !(function->exclusive_max_s < SMALLEST_SHARE * profile->facts.runtime_s))
            add_row(heat, function);
    }
    free(is_start_up);
}

static void add_rank(struct heat *heat, const struct profile *profile,
                     const struct rank_profile *rank, size_t column, const uint8_t *row_by_function)
{
    struct rows totals = {0};
    if (rank->state == RANK_MISSING || !profile_read(profile, TABLE_TOTALS, rank->rank, &totals))
        return;
    heat->useful_s[column] = fmax(heat->useful_s[column], rank->useful_s);
    heat->mpi_s[column] = fmax(heat->mpi_s[column], rank->comm_s);
    heat->computing_s[column] = fmax(
        heat->computing_s[column], rank->useful_s - fmax(rank->blocked_s + rank->descheduled_s, 0));
    heat->io_s[column] = fmax(heat->io_s[column], rank->io_s);
    heat->device_wait_s[column] = fmax(heat->device_wait_s[column], rank->device_wait_s);
    heat->blocked_s[column] = fmax(heat->blocked_s[column], rank->blocked_s);
    heat->descheduled_s[column] = fmax(heat->descheduled_s[column], rank->descheduled_s);
    for (size_t row = 0; row < heat->rows; row++) {
        heat->own_s[row][column] = fmax(heat->own_s[row][column], 0);
        heat->inclusive_s[row][column] = fmax(heat->inclusive_s[row][column], 0);
    }
    int64_t *const *figure = totals.numbers;
    for (size_t i = 0; i < totals.count; i++) {
        size_t row = row_by_function[figure[TOTALS_function][i]];
        if (!row--)
            continue;
        int64_t outside_ns = function_compared_ns(heat->functions[row], &totals, i);
        heat->own_s[row][column] =
            fmax(heat->own_s[row][column], (double)figure[TOTALS_exclusive_ns][i] / 1e9);
        heat->inclusive_s[row][column] =
            fmax(heat->inclusive_s[row][column], (double)outside_ns / 1e9);
    }
    rows_free(&totals);
}

static void print_reals(struct json *json, const char *key, const double *values, size_t count)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < count; i++)
        json_real(json, NULL, values[i]);
    json_close(json, ']');
}

static void print_heat(struct report *report, const struct heat *heat, size_t group, size_t columns)
{
    struct json *json = &report->json;
    const struct profile *profile = &report->summary.profile;
    json_open(json, "heat", '{');
    json_count(json, "group", (int64_t)group);
    json_open(json, "first_ranks", '[');
    for (size_t column = 0; column < columns; column++)
        json_count(json, NULL, profile->ranks.items[column * group].rank);
    json_close(json, ']');
    print_reals(json, "useful_s", heat->useful_s, columns);
    print_reals(json, "mpi_s", heat->mpi_s, columns);
    if (profile->has_much_io)
        print_reals(json, "io_s", heat->io_s, columns);
    if (profile->uses_gpu)
        print_reals(json, "device_wait_s", heat->device_wait_s, columns);
    if (profile->is_often_off_core) {
        print_reals(json, "computing_s", heat->computing_s, columns);
        print_reals(json, "blocked_s", heat->blocked_s, columns);
        print_reals(json, "descheduled_s", heat->descheduled_s, columns);
    }
    json_open(json, "rows", '[');
    for (size_t row = 0; row < heat->rows; row++) {
        report->mentioned[heat->functions[row]->id] = true;
        json_open(json, NULL, '{');
        json_count(json, "function_id", heat->functions[row]->id);
        json_real(json, "imbalance_pct", heat->functions[row]->imbalance_pct);
        print_reals(json, "own_s", heat->own_s[row], columns);
        print_reals(json, "inclusive_s", heat->inclusive_s[row], columns);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

void report_print_heat(struct report *report)
{
    static struct heat heat;
    const struct profile *profile = &report->summary.profile;
    size_t ranks = profile->ranks.count;
    size_t group = (ranks + HEAT_COLUMNS - 1) / HEAT_COLUMNS;
    uint8_t *row_by_function = calloc(profile->function_rows.count + 1, 1); /* + 1 */
    if (!row_by_function) {
        trace_out_of_memory(profile->trace);
        return;
    }
    choose_rows(&heat, &report->summary);
    for (size_t row = 0; row < heat.rows; row++)
        row_by_function[heat.functions[row]->id] = (uint8_t)(row + 1);
    for (size_t column = 0; column < HEAT_COLUMNS; column++) {
        heat.useful_s[column] = heat.mpi_s[column] = heat.io_s[column] =
            heat.device_wait_s[column] = NAN;
        heat.computing_s[column] = heat.blocked_s[column] = heat.descheduled_s[column] = NAN;
        for (size_t row = 0; row < heat.rows; row++)
            heat.own_s[row][column] = heat.inclusive_s[row][column] = NAN;
    }
    for (size_t i = 0; i < ranks; i++)
        add_rank(&heat, profile, &profile->ranks.items[i], i / group, row_by_function);
    print_heat(report, &heat, group, (ranks + group - 1) / group);
    free(row_by_function);
}

void report_print_matrix(struct report *report)
{
    static struct {
        int64_t count;
        int64_t bytes;
    } cells[MATRIX_SIDE][MATRIX_SIDE];
    struct json *json = &report->json;
    const struct profile *profile = &report->summary.profile;
    int64_t ranks = profile->facts.ranks;
    int64_t group = (ranks + MATRIX_SIDE - 1) / MATRIX_SIDE;
    struct rows rows = {0};
    FOR_EACH (rank, profile->ranks) {
        int64_t from = rank->rank;
        profile_read(profile, TABLE_MESSAGES, from, &rows);
        for (size_t i = 0; i < rows.count; i++) {
            int64_t to = rows.numbers[MESSAGES_to][i];
            if (to < 0 || to >= ranks)
                continue;
            cells[from / group][to / group].count += rows.numbers[MESSAGES_count][i];
            cells[from / group][to / group].bytes += rows.numbers[MESSAGES_bytes][i];
        }
    }
    rows_free(&rows);
    json_open(json, "matrix", '{');
    json_count(json, "group", group);
    json_open(json, "cells", '[');
    for (int from = 0; from < MATRIX_SIDE; from++) {
        for (int to = 0; to < MATRIX_SIDE; to++) {
            const int64_t numbers[] = {from, to, cells[from][to].count, cells[from][to].bytes};
            if (cells[from][to].count)
                json_integers(json, NULL, numbers, COUNT_OF(numbers));
        }
    }
    json_close(json, ']');
    json_close(json, '}');
}
