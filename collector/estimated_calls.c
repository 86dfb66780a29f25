#include "collector/estimated_calls.h"

#include <math.h>

enum { FEWEST_WATCHED_CALLERS = 4 };

/*
 * This is the usual error in a window's length. It comes from the error in a watched call's cost.
 */
#define LENGTH_ERROR 0.2

/* This is more calls than any process can make, and still few enough to be added up. */
#define MOST_CALLS 1e15

static bool is_sound(const struct spool_watched *record)
{
    return record->calls >= 0 && (double)record->calls < MOST_CALLS && record->weight >= 0 &&
           record->weight < MOST_CALLS && record->earlier_calls >= 0;
}

bool estimated_calls_next(const struct process *process, struct watched_walk *walk)
{
    /* A damaged list may run in a circle. */
    while (walk->steps++ <= process->size_bytes / sizeof *walk->record) {
        uint32_t offset = walk->record ? walk->record->next : process->header->watched_calls;
        if (!offset) {
            walk->record = NULL;
            return false;
        }
        walk->record = process_at(process, offset, 1, sizeof *walk->record);
        if (!walk->record)
            return false;
        walk->node = process_node_at(process, walk->record->node);
        if (walk->node >= 0 && is_sound(walk->record))
            return true;
    }
    return false;
}

static bool is_counted(const struct process_node *node)
{
    return node->data->flags & NODE_COUNTED;
}

/*
 * The factor by which the windows have met too few of some calls, and the number of watched calls
 * that the factor rests on.
 */
struct correction {
    double factor;
    double watched_calls;
};

/* A timed call's count is exact, so it shows by how much the windows have erred. */
static struct correction correction_of(const struct spool_watched *record,
                                       const struct spool_node *timed)
{
    double calls = (double)(timed->calls - record->earlier_calls);
    if (record->calls < FEWEST_WATCHED_CALLERS || record->weight < 1 || calls < 1)
        return (struct correction){.factor = 1};
    return (struct correction){.factor = calls / record->weight,
                               .watched_calls = (double)record->calls};
}

/*
 * A caller that fits into a window is watched together with its callees, and shares all of their
 * error. A longer caller shares only the error in the windows' lengths. It also has a chance error
 * of its own, whose variance is one over its watched calls. So its factor is believed as far as the
 * chance error is the smaller of the two.
 */
static double factor_for_callees(const struct process *process, const struct spool_node *caller,
                                 struct correction own, double inherited)
{
    bool fits = (double)caller->inclusive_ticks <=
                (double)caller->calls * (double)process->header->window_ticks;
    if (fits && own.watched_calls > 0)
        return own.factor;
    double weight = own.watched_calls * LENGTH_ERROR * LENGTH_ERROR;
    return (inherited + weight * own.factor) / (1 + weight);
}

static void find_corrections(const struct process *process, struct correction *corrections)
{
    struct watched_walk walk = {0};
    while (estimated_calls_next(process, &walk)) {
        const struct process_node *node = &process->nodes.items[walk.node];
        if (!is_counted(node))
            corrections[walk.node] = correction_of(walk.record, node->data);
    }
    for (size_t i = 0; i < process->nodes.count; i++) {
        const struct process_node *node = &process->nodes.items[i];
        double inherited = 1;
        if (node->parent >= 0)
            inherited = corrections[node->parent].factor;
        corrections[i].factor = factor_for_callees(process, node->data, corrections[i], inherited);
    }
}

struct function_calls {
    bool was_off;
    bool has_calls;
};

static void scale_counts(struct process *process, const struct correction *corrections,
                         struct function_calls *functions)
{
    struct watched_walk walk = {0};
    while (estimated_calls_next(process, &walk)) {
        struct spool_watched *record = walk.record;
        struct spool_node *node = process->nodes.items[walk.node].data;
        if (!(node->flags & NODE_COUNTED))
            continue;
        functions[node->function].was_off = true;
        double calls =
            fmax(round(record->weight * corrections[walk.node].factor), (double)record->calls);
        record->weight = fmin(calls, MOST_CALLS);
        if ((double)node->calls < MOST_CALLS)
            node->calls += (int64_t)record->weight - record->calls;
    }
}

static void flag_nodes(struct process *process, struct function_calls *functions)
{
    FOR_EACH (node, process->nodes)
        functions[node->data->function].has_calls |= node->data->calls > 0;
    FOR_EACH (node, process->nodes) {
        struct function_calls *function = &functions[node->data->function];
        bool may_lack_calls = function->was_off && is_counted(node);
        if (process->header->hook_was_removed)
            may_lack_calls = process_kind(process, node->data->function) == FUNCTION_PYTHON;
        /* A garbage collection has a site, and is reported in another way than by the hook. */
        if (!may_lack_calls || node->site)
            continue;
        node->data->flags |= NODE_CALLS_ESTIMATED;
        /* A function that only samples have met has been called all the same. */
        if (!function->has_calls && is_counted(node))
            node->data->calls = 1;
        function->has_calls |= is_counted(node);
    }
}

bool estimated_calls_add(struct process *process)
{
    if (!process->header->watched_calls && !process->header->hook_was_removed)
        return true;
    struct correction *corrections = calloc(process->nodes.count, sizeof *corrections);
    struct function_calls *functions = calloc(process->functions.count, sizeof *functions);
    bool has_memory = corrections && functions;
    if (has_memory) {
        find_corrections(process, corrections);
        scale_counts(process, corrections, functions);
        flag_nodes(process, functions);
    }
    free(corrections);
    free(functions);
    return has_memory;
}
