#include "collector/device_totals.h"

#include "collector/device_sweep.h"
#include "collector/track_records.h"
#include "common/file.h"

#include <sys/param.h>

enum { MOST_GAPS = 64, MOST_MEMBERSHIPS = 1 << 20 };

/* Idle time of the devices, in a call that may not have ended yet. */
struct idle_gap {
    int64_t start_ticks, end_ticks, ticks;
    int32_t caller; /* that gets it, unless an event turns out to contain it */
};

struct summing {
    struct process *process;
    int32_t caller;
    size_t gap_count;
    struct idle_gap gaps[MOST_GAPS];
    int64_t comm_ticks;
    bool has_failed;
    struct track_records reader;
};

static void add_piece(void *context, int32_t piece, int64_t ticks)
{
    struct summing *summing = context;
    struct process_node *nodes = summing->process->nodes.items;
    nodes[piece].data->inclusive_ticks += ticks;
    nodes[piece].data->exclusive_ticks += ticks;
    nodes[nodes[piece].parent].data->exclusive_ticks -= ticks;
    if (!process_communicates(summing->process, nodes[piece].data->function))
        return;
    summing->comm_ticks += ticks;
    for (int32_t node = piece; node >= 0; node = nodes[node].parent)
        nodes[node].data->comm_ticks += ticks;
}

static void add_operation(void *context, int32_t call, const struct spool_record *operation)
{
    struct summing *summing = context;
    struct process *process = summing->process;
    int64_t bytes = operation ? (int64_t)(operation->head >> RECORD_KIND_BITS) : 0;
    int32_t peer = operation ? operation->operation.envelope.peer : PEER_NONE;
    process->nodes.items[call].data->calls++;
    process->nodes.items[call].data->bytes += bytes;
    if (peer < 0 || peer >= process->header->ranks || (uint8_t)operation->head != OPERATION_SEND)
        return;
    struct spool_traffic *row =
        map_find_or_make(&process->device_traffic, (uint64_t)peer, sizeof *row);
    if (row && (row->count || ARRAY_PUSH(process->traffic, row)))
        *row = (struct spool_traffic){peer, row->count + 1, row->bytes + bytes};
    else
        summing->has_failed = true;
}

static void charge_idle(const struct summing *summing, int32_t node, int64_t ticks)
{
    if (node >= 0)
        summing->process->nodes.items[node].device_idle_ticks += ticks;
}

static void add_idle(void *context, int64_t start_ticks, int64_t end_ticks, int64_t ticks)
{
    struct summing *summing = context;
    struct idle_gap *gaps = summing->gaps;
    if (summing->gap_count == MOST_GAPS) {
        struct idle_gap *least = gaps;
        for (struct idle_gap *gap = gaps; gap < gaps + MOST_GAPS; gap++)
            least = gap->ticks < least->ticks ? gap : least;
        charge_idle(summing, least->caller, least->ticks);
        memmove(least, least + 1, (size_t)(gaps + --summing->gap_count - least) * sizeof *gaps);
    }
    gaps[summing->gap_count++] = (struct idle_gap){start_ticks, end_ticks, ticks, summing->caller};
}

/* Events come as they end, so what is left within one is its own. */
static void pass_event(struct summing *summing, struct device_sweep *sweep, uint32_t offset,
                       int64_t start_ticks, int64_t end_ticks)
{
    const struct process *process = summing->process;
    int32_t node = process_node_at(process, offset);
    if (node < 0 || start_ticks > end_ticks || start_ticks < process->header->first.ticks)
        return;
    int32_t parent = process->nodes.items[node].parent;
    summing->caller = device_sweep_common_caller(process, summing->caller, parent);
    device_sweep_pass(sweep, node, start_ticks, end_ticks);
    summing->caller = parent;
    for (; summing->gap_count; summing->gap_count--) {
        struct idle_gap *gap = &summing->gaps[summing->gap_count - 1];
        if (gap->start_ticks >= start_ticks) {
            charge_idle(summing, node, gap->ticks);
            continue;
        }
        if (gap->end_ticks > start_ticks) {
            int64_t within = (int64_t)((double)gap->ticks * (double)(gap->end_ticks - start_ticks) /
                                       (double)(gap->end_ticks - gap->start_ticks));
            charge_idle(summing, node, within);
            *gap =
                (struct idle_gap){gap->start_ticks, start_ticks, gap->ticks - within, gap->caller};
        }
        break;
    }
}

/* Work that a library's thread launched has the main thread's path, and gets its most sampled line.
 */
static bool find_launching_lines(struct process *process)
{
    struct map longest = {0}; /* a row, by node */
    bool well = true;
    FOR_EACH (each, process->line_samples) {
        const struct spool_line_sample *row = *each,
                                       *other =
                                           (const void *)(uintptr_t)map_get(&longest, row->node);
        if (row->node && (!other || row->ticks > other->ticks))
            well &= map_put(&longest, row->node, (uintptr_t)row);
    }
    FOR_EACH (node, process->nodes) {
        const struct spool_line_sample *row =
            (const void *)(uintptr_t)map_get(&longest, node->data->parent);
        if (row && !node->site && process->tracks.items[node->track].data.device)
            node->site = row->place >> SPOOL_FUNCTION_BITS;
    }
    map_free(&longest);
    return well;
}

static bool sum_process(struct summing *summing, struct process_track *track)
{
    struct process *process = summing->process;
    SCOPED_FILE events_file = track_records_open_file(process);
    struct device_sweep *sweep = device_sweep_open(
        process, events_file,
        (struct sweep_observer){summing, NULL, add_piece, add_operation, add_idle});
    if (!sweep)
        return false;
    track_records_start(&summing->reader, process, track, events_file);
    const struct spool_record *record;
    for (size_t count; (count = track_records_next(&summing->reader, &record));)
        for (; count; count--, record++)
            if (record_is_call(record))
                pass_event(summing, sweep, record->call.node, record_start_ticks(record),
                           record->call.end_ticks);
    for (uint32_t depth = track->depth; depth > 0; depth--)
        pass_event(summing, sweep, track->frames[depth].node, track->frames[depth].start_ticks,
                   track->end_ticks);
    int64_t hidden_ticks;
    bool well = device_sweep_close(sweep, &hidden_ticks);
    for (size_t i = 0; i < summing->gap_count; i++)
        charge_idle(summing, summing->gaps[i].caller, summing->gaps[i].ticks);
    process->header->hidden_ticks += hidden_ticks;
    process->header->finalize_comm_ticks += summing->comm_ticks;
    track->data.comm_ticks += summing->comm_ticks;
    return well && !summing->has_failed && !summing->reader.has_failed;
}

static bool add_process(struct process *process, const struct map *nccl_members, bool has_timeline)
{
    bool has_device = false, is_summed = process->nccl_members;
    FOR_EACH (track, process->tracks)
        has_device |= track->data.device;
    const struct process_track *main_track = process_main_track(process);
    if (!has_device || !main_track)
        return true;
    process->nccl_members = nccl_members;
    if (is_summed || !find_launching_lines(process) || !has_timeline)
        return is_summed || !has_timeline;
    struct summing *summing = calloc(1, sizeof *summing);
    if (!summing)
        return false;
    summing->process = process;
    summing->caller = -1;
    bool well = sum_process(summing, &process->tracks.items[main_track - process->tracks.items]);
    free(summing);
    return well;
}

/* With `pairs`, stores a key and a rank for each. */
static int64_t list_memberships(const struct rank *ranks, size_t count, int64_t *pairs)
{
    int64_t listed = 0;
    for (const struct rank *rank = ranks; rank < ranks + count; rank++) {
        const struct process *process = rank->processes.count ? rank->processes.items : NULL;
        for (size_t i = 0; process && i < process->communicators.count; i++) {
            const struct spool_communicator *row = process->communicators.items[i];
            if (!text_starts_with(process_text(process, row->name), NCCL_COMMUNICATOR_PREFIX))
                continue;
            if (pairs) {
                pairs[2 * listed] = (int64_t)hash_add(row->id, (uint64_t)row->rank);
                pairs[2 * listed + 1] = MAX(process->header->rank, 0);
            }
            listed++;
        }
    }
    return listed;
}

/* NCCL tells a rank only its own place in a communicator. */
static bool share_memberships(const struct rank *ranks, size_t count,
                              const struct process_group *group, struct map *members)
{
    int64_t all = list_memberships(ranks, count, NULL), before = all;
    group->reduce(group, REDUCE_SUM, &all, 1);
    if (!all || all > MOST_MEMBERSHIPS)
        return true;
    group->reduce(group, REDUCE_SUM_BEFORE, &before, 1);
    int64_t *pairs = calloc((size_t)all, 2 * sizeof *pairs);
    bool well = process_group_agree(group, pairs, &(struct failure){""}) && pairs;
    if (well) {
        list_memberships(ranks, count, pairs + 2 * before);
        group->reduce(group, REDUCE_SUM, pairs, (int)(2 * all));
    }
    for (int64_t i = 0; i < all && well; i++)
        well = map_put(members, (uint64_t)pairs[2 * i], (uint64_t)pairs[2 * i + 1] + 1);
    free(pairs);
    return well;
}

bool device_totals_add(struct rank *ranks, size_t count, const struct process_group *group,
                       struct map *nccl_members)
{
    bool well = share_memberships(ranks, count, group, nccl_members);
    for (struct rank *rank = ranks; rank < ranks + count; rank_rest(rank++))
        FOR_EACH (process, rank->processes)
            well = well && add_process(process, nccl_members,
                                       rank->processes.items->header->keeps_timeline);
    return well;
}
