#include "analysis/what_if/balancing.h"

#include <math.h>

/*
 * A path's work grows by at most this factor. With less work, a path cannot show when its share
 * would run.
 */
#define LARGEST_FACTOR 4

/* A host that the pool knows heads a group, with the nodes beneath it that head none. */
struct group {
    size_t head; /* of the group that the node is in */
    double work_ns;
    double mean_ns;
};

static void find_groups(struct group *groups, const struct target_shares *rank, int change)
{
    for (size_t i = 0; i < rank->nodes->count; i++) {
        const struct node_share *node = &rank->by_node[i];
        int64_t parent = rank->nodes->numbers[NODES_parent][i];
        if (!node->is_on_main_thread) {
            groups[i].head = i;
            continue;
        }
        bool is_head = parent < 0 || (node->place && node->host == (int64_t)i);
        groups[i].head = is_head ? i : groups[parent].head;
        groups[groups[i].head].work_ns += rank->targets[i].work_ns;
        if (!is_head || !node->place)
            continue;
        double mean_ns =
            path_pool_target(rank->pool, change, node->place).work_ns / (double)rank->pool->ranks;
        groups[i].mean_ns += mean_ns;
        if (parent >= 0)
            groups[groups[parent].head].mean_ns -= mean_ns;
    }
}

/* Returns how far the group is from the mean, in the direction in which the rank's time changes. */
static double distance_ns(const struct group *group, double change_ns)
{
    double difference_ns = group->mean_ns - group->work_ns;
    if (change_ns > 0)
        return fmax(difference_ns, 0);
    return fmax(-difference_ns, 0);
}

double balancing_find_factors(const struct target_shares *rank, int change, double work_s,
                              double mean_s, double *factors)
{
    size_t count = rank->nodes->count;
    struct group *groups = calloc(count + 1, sizeof *groups);
    if (!groups)
        return NAN;
    find_groups(groups, rank, change);
    double change_ns = (mean_s - work_s) * 1e9;
    double all_distances_ns = 0;
    for (size_t i = 0; i < count; i++)
        all_distances_ns += distance_ns(&groups[i], change_ns);
    double left_ns = change_ns;
    for (size_t i = 0; i < count; i++) {
        const struct group *group = &groups[groups[i].head];
        factors[i] = 1;
        if (!(group->work_ns > 0))
            continue;
        double factor = mean_s / work_s;
        if (all_distances_ns > 0)
            factor =
                1 + change_ns * distance_ns(group, change_ns) / all_distances_ns / group->work_ns;
        factors[i] = fmin(fmax(factor, 0), LARGEST_FACTOR);
        left_ns -= (factors[i] - 1) * rank->targets[i].work_ns;
    }
    free(groups);
    return left_ns > 1 ? left_ns / 1e9 : 0;
}
