/*
 * This module keeps the figures by which several runs are compared. It recognises a function in all
 * runs by its kind, name and module, since editing a program moves its lines and folders.
 */
#pragma once

#include "analysis/comparison/line_costs.h"
#include "analysis/comparison/shift.h"
#include "analysis/totals/profile.h"

enum figure {
    FIGURE_RUNTIME,
    FIGURE_IMPORTS,
    FIGURE_PARALLEL_EFFICIENCY,
    FIGURE_LOAD_BALANCE,
    FIGURE_COMMUNICATION,
    FIGURE_IO,     /* on the rank where it is most */
    FIGURE_MEMORY, /* the peak in bytes, on the rank where it is most */
    FIGURE_MEMORY_WITH_CHILDREN,
    COMPARED_FIGURES,
    FIGURE_USEFUL_MEAN = COMPARED_FIGURES,
    FIGURE_COUNT
};

/* A function's self time is kept three times: as its most on any rank, its mean and its least. */
enum spread { SPREAD_MAX, SPREAD_MEAN, SPREAD_MIN, SPREAD_COUNT };

struct compared_run {
    bool is_after;
    int64_t ranks;
    ARRAY(double) values;  /* the figures, and then each function's spread */
    ARRAY(double) cells_s; /* the time of each line in each class */
};

/*
 * A line of the user's owns its texts. Either may be NULL, and a NULL file means "no known line".
 */
struct compared_line {
    char *file;
    char *source;
    int64_t number;
};

struct runs {
    ARRAY(struct compared_run) list;
    ARRAY(struct function_profile) functions; /* they own their texts; start-up is left out */
    struct map by_name;                       /* maps a function to its index + 1 */
    ARRAY(struct compared_line) lines;
    double *scratch;
};

/* On failure the profile's trace says why. */
bool runs_add(struct runs *runs, const struct profile *profile, bool is_after);
void runs_free(struct runs *runs);

static inline size_t runs_value_of(size_t function, enum spread spread)
{
    return FIGURE_COUNT + SPREAD_COUNT * function + spread;
}

static inline size_t runs_cell_of(size_t line, int cost_class)
{
    return COST_CLASSES * line + (size_t)cost_class;
}

enum sides { SIDE_BEFORE = 1, SIDE_AFTER = 2, SIDE_BOTH = 3 };

/*
 * Returns the known values of the runs on `sides` that have `ranks` ranks. The next call may
 * overwrite the values.
 */
struct measurements runs_measure(const struct runs *runs, enum sides sides, int64_t ranks,
                                 size_t value);
/* Works as runs_measure does, but returns the times of one line in one class. */
struct measurements runs_measure_cell(const struct runs *runs, enum sides sides, int64_t ranks,
                                      size_t cell);
/* Returns the least number of ranks above `ranks` that a run on `sides` has, or 0. */
int64_t runs_next_size(const struct runs *runs, enum sides sides, int64_t ranks);
