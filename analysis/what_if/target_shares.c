#include "analysis/what_if/target_shares.h"

#include <math.h>
#include <sys/param.h>

#define BRIEF_CALL_NS 50e3
#define FARTHEST_NS 1e18
#define SHORTEST_POOLED_NS 1e6
/* Ranks pool a path's samples if its times differ by at most this share, and its samples by at most
 * so many standard deviations. */
#define MOST_UNLIKE_SHARE 0.15
#define MOST_DEVIATIONS 2.5
/* An intercepted call tells its line for certain, but counts only where there is no sample. */
#define CALL_AS_SAMPLE_S 1e-8

enum { FEWEST_SAMPLES_TO_PLACE = 3 };

static const struct function_profile *function_of(const struct target_shares *rank, size_t node)
{
    return &rank->profile->functions[rank->nodes->numbers[NODES_function][node]];
}

static bool is_library(const struct target_shares *rank, int64_t node)
{
    return (size_t)node < rank->samples.nodes.count &&
           rank->samples.nodes.items[node].owner != node;
}

/* Returns whether the sample tells the innermost line of a node that has a path. */
static bool tells_line(const struct target_shares *rank, const struct line_sample *sample)
{
    return sample->node >= 0 && sample->state != SAMPLE_IN_CALLEE &&
           !rank->by_node[sample->node].is_folded;
}

/* A node's folded callees took whatever part of its time neither it nor its children did. */
static void find_exclusive_times(struct target_shares *rank)
{
    int64_t *const *column = rank->nodes->numbers;
    bool has_folded = false;
    for (size_t i = 0; i < rank->nodes->count; i++) {
        struct node_share *node = &rank->by_node[i];
        node->is_folded = (column[NODES_flags][i] & NODE_FOLDED) &&
                          !own_code_defines(rank->own, function_of(rank, i));
        has_folded |= node->is_folded;
        node->exclusive_ns = (double)column[NODES_inclusive_ns][i];
        if (column[NODES_parent][i] >= 0)
            rank->by_node[column[NODES_parent][i]].exclusive_ns -= node->exclusive_ns;
    }
    for (size_t i = 0; i < rank->nodes->count; i++) {
        double recorded_ns = (double)column[NODES_exclusive_ns][i];
        if (!has_folded || rank->by_node[i].exclusive_ns < recorded_ns)
            rank->by_node[i].exclusive_ns = recorded_ns;
    }
}

static void find_hosts(struct target_shares *rank, int64_t main_thread)
{
    int64_t *const *column = rank->nodes->numbers;
    for (size_t i = 0; i < rank->nodes->count; i++) {
        struct node_share *node = &rank->by_node[i];
        int64_t parent = column[NODES_parent][i];
        bool is_within_call = parent >= 0 && rank->by_node[parent].communicates;
        bool is_brief =
            (double)column[NODES_inclusive_ns][i] < BRIEF_CALL_NS * (double)column[NODES_calls][i];
        is_brief |= function_of(rank, i)->kind == FUNCTION_GIL;
        node->communicates = is_within_call || function_communicates(function_of(rank, i));
        node->is_on_main_thread = column[NODES_thread][i] == main_thread;
        node->identity =
            hash_add(parent < 0 ? node->is_on_main_thread : rank->by_node[parent].identity,
                     (uint64_t)column[NODES_function][i] << 32 ^ (uint64_t)column[NODES_site][i]);
        node->host = (int64_t)i;
        if (is_within_call || (is_brief && parent >= 0 && !node->communicates))
            node->host = rank->by_node[parent].host;
        rank->by_node[node->host].own_ns += node->exclusive_ns;
    }
    for (size_t i = rank->nodes->count; i-- > 0;) {
        struct node_share *node = &rank->by_node[i];
        int64_t parent = column[NODES_parent][i];
        node->holds_communication |= node->communicates;
        if (parent >= 0)
            rank->by_node[parent].holds_communication |= node->holds_communication;
    }
}

/* A sample counts in the trees of the library's calls above it, up to the program's function. */
static int64_t next_in_tree(const struct target_shares *rank, int64_t node)
{
    if (!is_library(rank, node))
        return -1;
    return rank->nodes->numbers[NODES_parent][node];
}

static void add_sample(struct target_shares *rank, const struct line_sample *sample)
{
    struct node_share *host = &rank->by_node[rank->by_node[sample->node].host];
    host->sampled.host_s += sample->time_s;
    host->host_samples += (double)sample->samples;
    for (int64_t node = sample->node; node >= 0; node = next_in_tree(rank, node)) {
        rank->by_node[node].sampled.tree_s += sample->time_s;
        rank->by_node[node].tree_samples += (double)sample->samples;
    }
}

/* Returns the line of the program's own that made an intercepted call, or NULL. */
static const struct function_profile *own_site_of(const struct target_shares *rank, size_t node)
{
    int64_t site = rank->nodes->numbers[NODES_site][node];
    if (site < 0 || rank->profile->functions[site].kind != FUNCTION_LINE ||
        !own_code_has(rank->own, &rank->profile->functions[site]))
        return NULL;
    return &rank->profile->functions[site];
}

/* Returns the recorded time of the code whose samples tell the node's lines. */
static double covered_ns(const struct target_shares *rank, size_t node)
{
    int64_t *const *column = rank->nodes->numbers;
    if (!is_library(rank, (int64_t)node))
        return rank->by_node[node].own_ns;
    return (double)column[NODES_inclusive_ns][node] - (double)column[NODES_mpi_ns][node];
}

static void find_places(struct target_shares *rank)
{
    for (size_t i = 0; i < rank->nodes->count; i++) {
        struct node_share *node = &rank->by_node[i];
        node->place = map_get(&rank->pool->places, node->identity);
        if (!node->place)
            continue;
        double mean_ns =
            rank->pool->paths.items[node->place - 1].time_ns / (double)rank->pool->ranks;
        node->is_like_others = fabs(covered_ns(rank, i) - mean_ns) < MOST_UNLIKE_SHARE * mean_ns;
    }
}

bool target_shares_open(struct target_shares *rank, int64_t number, bool with_samples)
{
    const struct profile *profile = rank->profile;
    rank->by_node = calloc(rank->nodes->count + 1, sizeof *rank->by_node);
    rank->targets = calloc(rank->nodes->count + 1, sizeof *rank->targets);
    if (!rank->by_node || !rank->targets)
        return trace_out_of_memory(profile->trace);
    find_exclusive_times(rank);
    find_hosts(rank, profile_main_thread(profile, number));
    if (with_samples && !line_samples_read(&rank->samples, profile, rank->own, number, true))
        return false;
    FOR_EACH (sample, rank->samples.list)
        if (tells_line(rank, sample))
            add_sample(rank, sample);
    for (size_t i = 0; i < rank->nodes->count && with_samples; i++) {
        rank->by_node[i].own_site = own_site_of(rank, i);
        for (int64_t node = (int64_t)i; node >= 0 && rank->by_node[i].own_site;
             node = next_in_tree(rank, node))
            rank->by_node[node].sampled.tree_s += CALL_AS_SAMPLE_S;
    }
    if (rank->pool)
        find_places(rank);
    return true;
}

void target_shares_close(struct target_shares *rank)
{
    line_samples_free(&rank->samples);
    calling_lines_free(&rank->calling_lines);
    free(rank->by_node);
    free(rank->targets);
}

static void mark_function(struct target_shares *rank, const struct change *change)
{
    for (size_t i = 0; i < rank->nodes->count; i++) {
        /* An outer call of the function covers a folded one that recurses. */
        bool is_covered =
            rank->by_node[i].is_folded && (rank->nodes->numbers[NODES_flags][i] & NODE_RECURSIVE);
        if (!is_covered && change_names_function(change, function_of(rank, i)))
            rank->targets[i].called_share = 1;
    }
}

static bool mark_callees_of_line(struct target_shares *rank, const struct change *change)
{
    bool has_callees = false;
    FOR_EACH (sample, rank->samples.list)
        has_callees |= sample->state == SAMPLE_IN_CALLEE && change_names_line(change, sample->site);
    if (!has_callees)
        return true;
    struct calling_lines *found = &rank->calling_lines;
    if (!rank->has_calling_lines && !calling_lines_find(found, &rank->samples, rank->nodes))
        return trace_out_of_memory(rank->profile->trace);
    rank->has_calling_lines = true;
    FOR_EACH (call, found->calls)
        if (change_names_line(change, found->lines.items[call->line].site))
            rank->targets[call->node].called_share += call->share;
    return true;
}

/* The line ran for about one more of the gaps between its samples, before them and after them. */
static struct interval when_line_ran(const struct target_shares *rank, const struct change *change)
{
    double from_ns = INFINITY;
    double to_ns = -INFINITY;
    double samples = 0;
    FOR_EACH (sample, rank->samples.list) {
        if (change_names_line(change, sample->site)) {
            from_ns = fmin(from_ns, (double)sample->first_ns);
            to_ns = fmax(to_ns, (double)sample->last_ns);
            samples += (double)sample->samples;
        }
    }
    if (samples < FEWEST_SAMPLES_TO_PLACE || from_ns < -FARTHEST_NS || to_ns > FARTHEST_NS ||
        to_ns < from_ns)
        return INTERVAL_ALL;
    double gap_ns = (to_ns - from_ns) / samples;
    return (struct interval){(int64_t)(from_ns - gap_ns), (int64_t)(to_ns + gap_ns)};
}

static double time_outside_s(const struct line_sample *sample, struct interval when)
{
    double length_ns = (double)sample->last_ns - (double)sample->first_ns;
    double within_ns =
        (double)MIN(sample->last_ns, when.to_ns) - (double)MAX(sample->first_ns, when.from_ns);
    if (within_ns < 0)
        return sample->time_s;
    if (length_ns > 0)
        return sample->time_s * (1 - within_ns / length_ns);
    return 0;
}

static void sum_samples(struct target_shares *rank, const struct change *change)
{
    FOR_EACH (sample, rank->samples.list) {
        if (!tells_line(rank, sample))
            continue;
        double on_line_s = 0;
        if (change_names_line(change, sample->site))
            on_line_s = sample->time_s;
        double outside_s = time_outside_s(sample, rank->when);
        struct node_target *host = &rank->targets[rank->by_node[sample->node].host];
        host->on_line.host_s += on_line_s;
        host->outside.host_s += outside_s;
        for (int64_t node = sample->node; node >= 0; node = next_in_tree(rank, node)) {
            rank->targets[node].on_line.tree_s += on_line_s;
            rank->targets[node].outside.tree_s += outside_s;
        }
    }
    for (size_t i = 0; i < rank->nodes->count; i++)
        if (change_names_line(change, rank->by_node[i].own_site))
            for (int64_t node = (int64_t)i; node >= 0; node = next_in_tree(rank, node))
                rank->targets[node].on_line.tree_s += CALL_AS_SAMPLE_S;
}

/*
 * Returns a line's share of a node's samples, without those in `left_out`. A library's call that no
 * sample met is taken to be on its callees' lines. Returns NaN if no sample met the callees either.
 */
static double share_of(struct sampled_time on_line, struct sampled_time all,
                       struct sampled_time left_out, bool is_library_call)
{
    const double least_s = 1e-9;
    if (all.host_s - left_out.host_s > least_s)
        return fmin(on_line.host_s / (all.host_s - left_out.host_s), 1);
    if (!is_library_call)
        return 0;
    if (all.tree_s - left_out.tree_s > least_s)
        return fmin(on_line.tree_s / (all.tree_s - left_out.tree_s), 1);
    return NAN;
}

static bool differs_by_chance(const struct node_share *node, double share, double pooled_share,
                              bool is_library_call)
{
    double samples = node->host_samples;
    if (!samples && is_library_call)
        samples = node->tree_samples;
    if (!samples)
        return true;
    double deviation = sqrt(pooled_share * (1 - pooled_share) / samples);
    return fabs(share - pooled_share) <= MOST_DEVIATIONS * deviation;
}

/* Sets a node's two shares of the line, from its own samples or from the pool's. */
static void find_line_shares(struct target_shares *rank, size_t i, int change)
{
    const struct sampled_time none = {0};
    const struct node_share *node = &rank->by_node[i];
    struct node_target *target = &rank->targets[i];
    bool is_library_call = is_library(rank, (int64_t)i);
    target->line_share = share_of(target->on_line, node->sampled, none, is_library_call);
    target->line_share_while =
        share_of(target->on_line, node->sampled, target->outside, is_library_call);
    if (!node->is_like_others)
        return;
    struct sampled_time all = rank->pool->paths.items[node->place - 1].sampled;
    struct pooled_target pooled = path_pool_target(rank->pool, change, node->place);
    double share = share_of(pooled.on_line, all, none, is_library_call);
    if (isnan(share) || !differs_by_chance(node, target->line_share, share, is_library_call))
        return;
    target->line_share = share;
    target->line_share_while = share_of(pooled.on_line, all, pooled.outside, is_library_call);
}

/* A library's call of which the samples say nothing is taken to be on its caller's lines. */
static void mark_by_samples(struct target_shares *rank, size_t node, int change)
{
    static const struct node_target none;
    struct node_target *target = &rank->targets[node];
    int64_t parent = rank->nodes->numbers[NODES_parent][node];
    bool is_within_library = parent >= 0 && is_library(rank, parent);
    const struct node_target *caller = &none;
    if (parent >= 0)
        caller = &rank->targets[is_within_library ? parent : rank->by_node[parent].host];
    find_line_shares(rank, node, change);
    target->is_placed = target->outside.host_s > 0;
    if (is_library(rank, (int64_t)node)) {
        bool follows_caller = isnan(target->line_share) || is_within_library;
        target->is_placed = target->outside.tree_s > 0 || (follows_caller && caller->is_placed);
    }
    if (isnan(target->line_share))
        target->line_share = caller->line_share;
    if (isnan(target->line_share_while))
        target->line_share_while = caller->line_share_while;
}

static void mark_line(struct target_shares *rank, const struct change *change, int number)
{
    rank->when = when_line_ran(rank, change);
    sum_samples(rank, change);
    for (size_t i = 0; i < rank->nodes->count; i++) {
        const struct node_share *node = &rank->by_node[i];
        int64_t site = rank->nodes->numbers[NODES_site][i];
        /* A call that communicates knows its line, which may be a library's. */
        if (node->communicates && site >= 0 &&
            change_names_line(change, &rank->profile->functions[site]))
            rank->targets[i].line_share = 1;
        else if (!node->communicates || !node->own_site)
            mark_by_samples(rank, i, number);
    }
}

static bool is_spared(const struct target_shares *rank, const struct change *change, size_t node)
{
    const struct function_profile *function = function_of(rank, node);
    return change->spares_callees && (function->is_import || own_code_defines(rank->own, function));
}

static void pass_on_to_callees(struct target_shares *rank, const struct change *change)
{
    for (size_t i = 0; i < rank->nodes->count; i++) {
        struct node_target *target = &rank->targets[i];
        int64_t parent = rank->nodes->numbers[NODES_parent][i];
        if (parent >= 0 && rank->targets[parent].called_share > 0 && !is_spared(rank, change, i))
            target->called_share += (1 - target->called_share) * rank->targets[parent].called_share;
        if (target->called_share > 0)
            rank->targets[rank->by_node[i].host].called_ns +=
                target->called_share * rank->by_node[i].exclusive_ns;
    }
}

/* Sets a host's share, and returns how much of its time that makes. */
static double settle_host(const struct node_share *node, struct node_target *target,
                          const struct change *change)
{
    double called_share = target->called_share;
    if (node->own_ns > 0 && !node->communicates)
        called_share = target->called_ns / node->own_ns;
    double whole_run_share = fmin(called_share + target->line_share, 1);
    target->is_placed &= called_share == 0;
    target->share = target->is_placed ? target->line_share_while : whole_run_share;
    /* A call waits or it does not, so it goes with the target wholly or not at all. */
    bool spares_calls = change->line && change->spares_callees && !change->takes_library_comm &&
                        change->kind != CHANGE_CALLS;
    if (node->communicates)
        target->share = !spares_calls && target->share > 0.5;
    if (target->share > 0)
        return whole_run_share * node->own_ns;
    return 0;
}

struct target_time target_shares_find(struct target_shares *rank, const struct change *change,
                                      int number)
{
    struct target_time time = {0};
    memset(rank->targets, 0, rank->nodes->count * sizeof *rank->targets);
    if (change->line && !change->spares_callees && !mark_callees_of_line(rank, change))
        return time;
    if (change->line)
        mark_line(rank, change, number);
    else
        mark_function(rank, change);
    pass_on_to_callees(rank, change);
    for (size_t i = 0; i < rank->nodes->count; i++) {
        const struct node_share *node = &rank->by_node[i];
        struct node_target *target = &rank->targets[i];
        if (node->host != (int64_t)i)
            continue;
        double target_s = settle_host(node, target, change) / 1e9;
        if (!node->is_on_main_thread)
            time.elsewhere_s += target_s;
        else if (node->communicates)
            time.communication_s += target_s;
        else
            target->work_ns = target_s * 1e9;
        time.work_s += target->work_ns / 1e9;
    }
    return time;
}

static bool add_target_to_pool(struct target_shares *rank, struct path_pool *pool, int change)
{
    /* Callees come after their callers, so each node has their work by the time that it is read. */
    for (size_t i = rank->nodes->count; i-- > 0;) {
        const struct node_target *target = &rank->targets[i];
        int64_t parent = rank->nodes->numbers[NODES_parent][i];
        if (parent >= 0)
            rank->targets[parent].work_ns += target->work_ns;
        if (!rank->by_node[i].place)
            continue;
        struct pooled_target *pooled = path_pool_add_target(pool, change, rank->by_node[i].place);
        if (!pooled)
            return false;
        sampled_time_add(&pooled->on_line, target->on_line);
        sampled_time_add(&pooled->outside, target->outside);
        pooled->work_ns += target->work_ns;
    }
    return true;
}

bool target_shares_add_to_pool(struct target_shares *rank, const struct changes *changes,
                               struct path_pool *pool)
{
    pool->ranks++;
    for (size_t i = 0; i < rank->nodes->count; i++) {
        struct node_share *node = &rank->by_node[i];
        node->place = map_get(&pool->places, node->identity);
        if (!node->place &&
            (double)rank->nodes->numbers[NODES_inclusive_ns][i] < SHORTEST_POOLED_NS)
            continue;
        node->place = path_pool_add_path(pool, node->identity);
        if (!node->place)
            return false;
        struct pooled_path *path = &pool->paths.items[node->place - 1];
        sampled_time_add(&path->sampled, node->sampled);
        path->time_ns += covered_ns(rank, i);
    }
    for (int i = 0; i < changes->count; i++) {
        if (!target_shares_need_pool(&changes->list[i]))
            continue;
        target_shares_find(rank, &changes->list[i], i);
        if (!add_target_to_pool(rank, pool, i))
            return false;
    }
    return true;
}
