#include "analysis/comparison/scaling.h"

/* Of the runtime with most ranks. */
#define SMALLEST_LOSS 0.05

static double ideal_share(const struct scaling *scaling, int64_t ranks)
{
    return scaling->is_weak ? 1 : (double)scaling->steps.items[0].ranks / (double)ranks;
}

static void consider(struct scaling *scaling, struct obstacle obstacle)
{
    size_t place =
        scaling->obstacle_count < MOST_OBSTACLES ? scaling->obstacle_count++ : MOST_OBSTACLES;
    for (; place > 0 && scaling->obstacles[place - 1].lost_s < obstacle.lost_s; place--)
        if (place < MOST_OBSTACLES)
            scaling->obstacles[place] = scaling->obstacles[place - 1];
    if (place < MOST_OBSTACLES)
        scaling->obstacles[place] = obstacle;
}

/* Of an MPI call, the least time on any rank is its own cost; the rest is waiting for others. */
static void find_obstacles(struct scaling *scaling, const struct runs *runs)
{
    const struct scaling_step *first = scaling->steps.items,
                              *last = first + scaling->steps.count - 1;
    for (size_t i = 0; i < runs->functions.count; i++) {
        struct obstacle obstacle = {&runs->functions.items[i]};
        size_t value =
            runs_value_of(i, function_communicates(obstacle.function) ? SPREAD_MIN : SPREAD_MAX);
        obstacle.first_s = shift_median(runs_measure(runs, scaling->sides, first->ranks, value));
        obstacle.last_s = shift_median(runs_measure(runs, scaling->sides, last->ranks, value));
        obstacle.lost_s = obstacle.last_s - obstacle.first_s * ideal_share(scaling, last->ranks);
        if (obstacle.lost_s > SMALLEST_LOSS * last->figures[FIGURE_RUNTIME])
            consider(scaling, obstacle);
    }
}

bool scaling_find(struct scaling *scaling, const struct runs *runs)
{
    for (int64_t ranks = 0; (ranks = runs_next_size(runs, scaling->sides, ranks));) {
        if (!ARRAY_PUSH(
                scaling->steps,
                (struct scaling_step){
                    ranks, runs_measure(runs, scaling->sides, ranks, FIGURE_RUNTIME).count}))
            return false;
        struct scaling_step *first = scaling->steps.items, *step = first + scaling->steps.count - 1;
        for (size_t i = 0; i < FIGURE_COUNT; i++)
            step->figures[i] = shift_median(runs_measure(runs, scaling->sides, ranks, i));
        step->efficiency = first->figures[FIGURE_RUNTIME] * ideal_share(scaling, ranks) /
                           step->figures[FIGURE_RUNTIME];
        step->speedup = step->efficiency * (double)ranks / (double)first->ranks;
        step->computation = first->figures[FIGURE_USEFUL_MEAN] * ideal_share(scaling, ranks) /
                            step->figures[FIGURE_USEFUL_MEAN];
    }
    if (scaling->steps.count > 1)
        find_obstacles(scaling, runs);
    return true;
}
