#include "analysis/comparison/scaling.h"

#include <math.h>

/* A loss counts if it is this share of the runtime with the most ranks. */
#define SMALLEST_LOSS 0.05

double scaling_ideal_share(const struct scaling *scaling, int64_t ranks)
{
    if (scaling->is_weak)
        return 1;
    return (double)scaling->steps.items[0].ranks / (double)ranks;
}

static void consider(struct scaling *scaling, struct obstacle obstacle)
{
    size_t place = scaling->obstacle_count;
    if (scaling->obstacle_count < MOST_OBSTACLES)
        scaling->obstacle_count++;
    for (; place > 0 && scaling->obstacles[place - 1].lost_s < obstacle.lost_s; place--)
        if (place < MOST_OBSTACLES)
            scaling->obstacles[place] = scaling->obstacles[place - 1];
    if (place < MOST_OBSTACLES)
        scaling->obstacles[place] = obstacle;
}

/* An MPI call's own cost is its least time on any rank. The rest is waiting for other ranks. */
static void find_obstacles(struct scaling *scaling, const struct runs *runs)
{
    const struct scaling_step *first = scaling->steps.items;
    const struct scaling_step *last = first + scaling->steps.count - 1;
    for (size_t i = 0; i < runs->functions.count; i++) {
        struct obstacle obstacle = {.function = &runs->functions.items[i]};
        enum spread spread = SPREAD_MAX;
        if (function_communicates(obstacle.function))
            spread = SPREAD_MIN;
        size_t value = runs_value_of(i, spread);
        obstacle.first_s = shift_median(runs_measure(runs, scaling->sides, first->ranks, value));
        obstacle.last_s = shift_median(runs_measure(runs, scaling->sides, last->ranks, value));
        obstacle.lost_s =
            obstacle.last_s - obstacle.first_s * scaling_ideal_share(scaling, last->ranks);
        if (obstacle.lost_s > SMALLEST_LOSS * last->figures[FIGURE_RUNTIME])
            consider(scaling, obstacle);
    }
}

/* Medians do not add up, so the cells are stretched to fill the median runtime. */
static bool measure_cells(struct scaling_step *step, const struct runs *runs, enum sides sides)
{
    size_t count = runs_cell_of(runs->lines.count, 0);
    if (!(step->cells_s = calloc(count, sizeof *step->cells_s)))
        return false;
    double sum_s = 0;
    for (size_t cell = 0; cell < count; cell++) {
        step->cells_s[cell] = shift_median(runs_measure_cell(runs, sides, step->ranks, cell));
        sum_s += step->cells_s[cell];
    }
    for (size_t cell = 0; cell < count && sum_s > 0; cell++)
        step->cells_s[cell] *= step->figures[FIGURE_RUNTIME] / sum_s;
    return true;
}

static double range_of(struct measurements measurements)
{
    double least = INFINITY;
    double most = -INFINITY;
    for (size_t i = 0; i < measurements.count; i++) {
        least = fmin(least, measurements.values[i]);
        most = fmax(most, measurements.values[i]);
    }
    return most - least;
}

bool scaling_find(struct scaling *scaling, const struct runs *runs)
{
    for (int64_t ranks = 0; (ranks = runs_next_size(runs, scaling->sides, ranks));) {
        if (!ARRAY_PUSH(
                scaling->steps,
                (struct scaling_step){
                    .ranks = ranks,
                    .runs = runs_measure(runs, scaling->sides, ranks, FIGURE_RUNTIME).count}))
            return false;
        struct scaling_step *first = scaling->steps.items;
        struct scaling_step *step = first + scaling->steps.count - 1;
        for (size_t i = 0; i < FIGURE_COUNT; i++)
            step->figures[i] = shift_median(runs_measure(runs, scaling->sides, ranks, i));
        step->efficiency = first->figures[FIGURE_RUNTIME] * scaling_ideal_share(scaling, ranks) /
                           step->figures[FIGURE_RUNTIME];
        step->speedup = step->efficiency * (double)ranks / (double)first->ranks;
        step->computation = first->figures[FIGURE_USEFUL_MEAN] *
                            scaling_ideal_share(scaling, ranks) / step->figures[FIGURE_USEFUL_MEAN];
        step->runtime_range_s = range_of(runs_measure(runs, scaling->sides, ranks, FIGURE_RUNTIME));
        if (!measure_cells(step, runs, scaling->sides))
            return false;
    }
    if (scaling->steps.count > 1)
        find_obstacles(scaling, runs);
    return true;
}

void scaling_free(struct scaling *scaling)
{
    FOR_EACH (step, scaling->steps)
        free(step->cells_s);
    free(scaling->steps.items);
}
