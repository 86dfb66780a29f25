#include "collector/clock_fit.h"

#include <sys/param.h>

#define MAX_DRIFT 2e-3 /* beyond any crystal */
#define FAR_NS 1e18
enum { SEARCH_STEPS = 60 };

/*
 * The latest entry into each collective, and the first exit from it, among the ranks that share a
 * clock.
 */
struct node_times {
    bool is_known[SPOOL_CLOCK_ANCHORS];
    double entry_ns[SPOOL_CLOCK_ANCHORS];
    double exit_ns[SPOOL_CLOCK_ANCHORS];
    bool is_fitted;
    bool fits;
    /* A time t becomes t + offset_ns + drift * t. */
    double offset_ns;
    double drift;
    double error_ns;
};

static void add_rank(struct node_times *node, const struct rank *rank)
{
    const struct process *process = &rank->processes.items[0];
    const struct spool_clock_anchor *anchors =
        process_at(process, process->header->clock_anchors, SPOOL_CLOCK_ANCHORS, sizeof *anchors);
    for (int i = 0; anchors && process->header->clock_anchors && i < SPOOL_CLOCK_ANCHORS; i++) {
        if (anchors[i].entry_ticks < process->header->first.ticks ||
            anchors[i].exit_ticks < anchors[i].entry_ticks ||
            anchors[i].exit_ticks > process->end_ticks)
            continue;
        double entry_ns = (double)rank_time_ns(rank, anchors[i].entry_ticks);
        double exit_ns = (double)rank_time_ns(rank, anchors[i].exit_ticks);
        if (node->is_known[i]) {
            entry_ns = MAX(node->entry_ns[i], entry_ns);
            exit_ns = MIN(node->exit_ns[i], exit_ns);
        }
        node->entry_ns[i] = entry_ns;
        node->exit_ns[i] = exit_ns;
        node->is_known[i] = true;
    }
}

struct bounds {
    double least_ns;
    double most_ns;
};

/* Returns the range of the offsets that keep every collective in order, at this drift. */
static struct bounds bounds_at(const struct node_times *node, const struct node_times *reference,
                               double drift)
{
    struct bounds bounds = {-FAR_NS, FAR_NS};
    for (int i = 0; i < SPOOL_CLOCK_ANCHORS; i++) {
        if (!node->is_known[i] || !reference->is_known[i])
            continue;
        bounds.least_ns =
            MAX(bounds.least_ns, reference->entry_ns[i] - node->exit_ns[i] * (1 + drift));
        bounds.most_ns =
            MIN(bounds.most_ns, reference->exit_ns[i] - node->entry_ns[i] * (1 + drift));
    }
    return bounds;
}

static double room_at(const struct node_times *node, const struct node_times *reference,
                      double drift)
{
    struct bounds bounds = bounds_at(node, reference, drift);
    return bounds.most_ns - bounds.least_ns;
}

/*
 * Returns 0 if no drift is needed. The room is concave in the drift, so a ternary search finds the
 * drift that leaves the most room.
 */
static double find_drift(const struct node_times *node, const struct node_times *reference)
{
    if (room_at(node, reference, 0) >= 0)
        return 0;
    double low = -MAX_DRIFT;
    double high = MAX_DRIFT;
    for (int i = 0; i < SEARCH_STEPS; i++) {
        double third = (high - low) / 3;
        if (room_at(node, reference, low + third) < room_at(node, reference, high - third))
            low += third;
        else
            high -= third;
    }
    return low;
}

static int ascending(const void *left, const void *right)
{
    return ORDER(*(const double *)left, *(const double *)right);
}

/*
 * A node that is always late leaves one bound loose. But all ranks leave a collective at about one
 * time, so the offset is the median difference between exits, kept within the bounds.
 */
static void fit(struct node_times *node, const struct node_times *reference)
{
    node->is_fitted = true;
    node->drift = find_drift(node, reference);
    double differences_ns[SPOOL_CLOCK_ANCHORS];
    size_t count = 0;
    for (int i = 0; i < SPOOL_CLOCK_ANCHORS; i++)
        if (node->is_known[i] && reference->is_known[i])
            differences_ns[count++] = reference->exit_ns[i] - node->exit_ns[i] * (1 + node->drift);
    struct bounds bounds = bounds_at(node, reference, node->drift);
    node->fits = count && bounds.least_ns <= bounds.most_ns;
    if (!node->fits)
        return;
    qsort(differences_ns, count, sizeof *differences_ns, ascending);
    node->offset_ns = MIN(MAX(differences_ns[count / 2], bounds.least_ns), bounds.most_ns);
    node->error_ns = MAX(node->offset_ns - bounds.least_ns, bounds.most_ns - node->offset_ns);
}

static void correct(struct clock_map *map, const struct node_times *node)
{
    int64_t shift_ns = (int64_t)(node->offset_ns + node->drift * (double)map->ns);
    map->ns += shift_ns;
    map->offset_ns += shift_ns;
    map->ns_per_tick *= 1 + node->drift;
    map->drift_ppb = (int64_t)(node->drift * 1e9);
    map->error_ns = (int64_t)node->error_ns + 1;
}

void clock_fit_ranks(struct rank *ranks, size_t count, uint64_t reference)
{
    struct map nodes = {0};
    for (struct rank *rank = ranks; rank < ranks + count; rank++) {
        const struct spool_header *header = rank_header(rank);
        struct node_times *node = NULL;
        if (header && header->clock_anchors)
            node = map_find_or_make(&nodes, header->clock_domain, sizeof *node);
        if (node)
            add_rank(node, rank);
        rank_rest(rank);
    }
    const struct node_times *first = (const void *)(uintptr_t)map_get(&nodes, reference);
    for (struct rank *rank = ranks; first && rank < ranks + count; rank++) {
        const struct spool_header *header = rank_header(rank);
        if (!header)
            continue;
        struct node_times *node = (void *)(uintptr_t)map_get(&nodes, header->clock_domain);
        if (node && node != first && !node->is_fitted)
            fit(node, first);
        if (node && node->fits)
            correct(&rank->clock, node);
    }
    map_free_with_blocks(&nodes);
}
