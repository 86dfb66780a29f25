/* This file merges a process's sampled paths into its call trees, as nodes with estimated times. */
#include "collector/process.h"

enum { DEEPEST_PATH = 4096 };

struct merge {
    struct process *process;
    struct map by_path;        /* node + 1 */
    struct map by_thread_slot; /* track + 1 */
    size_t nodes_made;
    int64_t *sampled_ticks; /* by recorded node: of the samples that were taken in it */
    int64_t *given_ticks;   /* the part of `sampled_ticks` that went to nodes beneath it */
    int32_t path[DEEPEST_PATH];
};

static uint64_t key_of(const struct process_node *node, uint32_t function)
{
    return hash_add(hash_add((uint64_t)node->track << 32 | (uint32_t)node->parent, function),
                    node->site);
}

/*
 * Finds the recorded call, if any, and the track that a root is under. Returns false when out of
 * memory.
 */
static bool find_anchor(struct merge *work, const struct spool_sample *root,
                        struct process_node *under)
{
    static const struct spool_node no_root;
    struct process *process = work->process;
    int32_t node = -1;
    if (root->parent)
        node = process_node_at(process, root->parent);
    *under = (struct process_node){.parent = node};
    if (node >= 0) {
        under->track = process->nodes.items[node].track;
        return true;
    }
    for (; under->track < process->tracks.count; under->track++)
        if (root->parent && process->tracks.items[under->track].data.root == root->parent)
            return true;
    struct process_track thread = {
        .data = {.thread_id = root->thread_id}, .number = UINT32_MAX, .root = &no_root};
    if (!map_get(&work->by_thread_slot, root->thread_slot) &&
        !(ARRAY_PUSH(process->tracks, thread) &&
          map_put(&work->by_thread_slot, root->thread_slot, process->tracks.count)))
        return false;
    under->track = (uint32_t)map_get(&work->by_thread_slot, root->thread_slot) - 1;
    return true;
}

/* Moves `under` down to its child for this frame. Native frames keep their address as the site. */
static bool descend(struct merge *work, struct process_node *under,
                    const struct process_sample *sample)
{
    struct process *process = work->process;
    if (process_kind(process, sample->function) == FUNCTION_NATIVE)
        under->site = sample->place;
    else
        under->site = 0;
    uint64_t key = key_of(under, sample->function);
    if (!map_get(&work->by_path, key)) {
        if (work->nodes_made == process->samples.count)
            return false;
        under->data = &process->sampled_nodes[work->nodes_made++];
        *under->data = (struct spool_node){.function = sample->function, .flags = NODE_SAMPLED};
        if (!ARRAY_PUSH(process->nodes, *under) ||
            !map_put(&work->by_path, key, process->nodes.count))
            return false;
    }
    under->parent = (int32_t)map_get(&work->by_path, key) - 1;
    return true;
}

/*
 * Beneath a call that was traced, only the native frames within the innermost Python frame are
 * added.
 */
static bool merge_sample(struct merge *work, struct process_sample *leaf)
{
    struct process *process = work->process;
    const struct process_sample *all = process->samples.items;
    const struct process_sample *root = leaf;
    size_t depth = 0;
    size_t natives = 0;
    for (; root->parent >= 0; root = &all[root->parent]) {
        if (natives == depth && process_kind(process, root->function) == FUNCTION_NATIVE)
            natives++;
        if (depth < DEEPEST_PATH)
            work->path[depth++] = (int32_t)(root - all);
    }
    struct process_node under;
    if (!find_anchor(work, root->data, &under))
        return false;
    int32_t anchor = under.parent;
    bool traced = (process->header->mode & MODE_TRACE) && root->data->parent;
    if (!traced && anchor >= 0) {
        enum function_kind kind =
            process_kind(process, process->nodes.items[anchor].data->function);
        traced = function_kind(kind)->traits & TRAIT_INTERCEPTED;
    }
    /* An estimate must not come to more than the time that it is a part of. */
    int64_t ticks = leaf->data->ticks;
    if (anchor >= 0) {
        int64_t room = process->nodes.items[anchor].data->exclusive_ticks;
        int64_t sampled = work->sampled_ticks[anchor];
        if (sampled > room && room > 0)
            ticks = (int64_t)((double)ticks * (double)room / (double)sampled);
        else if (sampled > room)
            ticks = 0;
    }
    for (size_t i = traced ? natives : depth; i-- > 0;) {
        if (!descend(work, &under, &all[work->path[i]]))
            return false;
        struct process_node *node = &process->nodes.items[under.parent];
        node->samples += leaf->data->samples;
        node->data->inclusive_ticks += ticks;
        if (i == 0)
            node->data->exclusive_ticks += ticks;
        if (root->data->before_init && process->header->init_ticks)
            node->data->startup_ticks += ticks;
    }
    leaf->node = under.parent;
    if (anchor >= 0 && under.parent != anchor)
        work->given_ticks[anchor] += ticks;
    return true;
}

static void sum_upwards(struct merge *work)
{
    struct process *process = work->process;
    for (size_t i = process->samples.count; i-- > 0;) {
        const struct process_sample *sample = &process->samples.items[i];
        int32_t anchor = -1;
        if (sample->parent < 0)
            anchor = process_node_at(process, sample->data->parent);
        if (anchor >= 0)
            work->sampled_ticks[anchor] += sample->ticks;
        if (sample->parent >= 0) {
            process->samples.items[sample->parent].samples += sample->samples;
            process->samples.items[sample->parent].ticks += sample->ticks;
        }
    }
}

/* Adds the time of a recorded call to the sampled frames above it, and marks sampled recursion. */
static void finish_node(struct process *process, const struct process_node *node)
{
    struct process_node *all = process->nodes.items;
    struct spool_node *data = node->data;
    bool sampled = data->flags & NODE_SAMPLED;
    for (int32_t above = node->parent;
         !sampled && above >= 0 && (all[above].data->flags & NODE_SAMPLED);
         above = all[above].parent) {
        all[above].data->inclusive_ticks += data->inclusive_ticks;
        all[above].data->startup_ticks += data->startup_ticks;
        all[above].data->comm_ticks += data->comm_ticks;
    }
    int depth = 0;
    for (int32_t above = node->parent; sampled && above >= 0 && depth++ < DEEPEST_PATH;
         above = all[above].parent)
        if (all[above].data->function == data->function)
            data->flags |= NODE_RECURSIVE;
}

static bool merge_all(struct merge *work)
{
    struct process *process = work->process;
    for (size_t i = 0; i < process->nodes.count; i++) {
        const struct process_node *node = &process->nodes.items[i];
        if ((node->data->flags & NODE_SAMPLED) &&
            !map_put(&work->by_path, key_of(node, node->data->function), i + 1))
            return false;
    }
    size_t recorded = process->nodes.count;
    sum_upwards(work);
    FOR_EACH (sample, process->samples)
        if (sample->data->ticks && !merge_sample(work, sample))
            return false;
    FOR_EACH (node, process->nodes)
        finish_node(process, node);
    /* Without tracing, the own time of a region or kernel is what its sampled frames leave. */
    for (size_t i = 0; i < recorded && !(process->header->mode & MODE_TRACE); i++)
        process->nodes.items[i].data->exclusive_ticks -= work->given_ticks[i];
    return true;
}

bool process_merge_samples(struct process *process)
{
    if (!(process->header->mode & MODE_SAMPLE))
        return true;
    size_t count = process->samples.count;
    process->sampled_nodes = calloc(count + 1, sizeof *process->sampled_nodes);
    struct merge work = {.process = process,
                         .sampled_ticks = calloc(2 * process->nodes.count + 1, sizeof(int64_t))};
    if (work.sampled_ticks)
        work.given_ticks = work.sampled_ticks + process->nodes.count;
    bool well = process->sampled_nodes && work.sampled_ticks && merge_all(&work);
    map_free(&work.by_path);
    map_free(&work.by_thread_slot);
    free(work.sampled_ticks);
    return well;
}
