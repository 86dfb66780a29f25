#include "collector/process.h"

#include <string.h>
#include <unistd.h>

void *process_at(const struct process *process, uint32_t offset, size_t count, size_t item_bytes)
{
    bool within = offset >= process->header->header_bytes && offset % SPOOL_ALIGNMENT == 0 &&
                  offset <= process->size_bytes &&
                  count <= (process->size_bytes - offset) / item_bytes;
    if (!within)
        return NULL;
    return process->bytes + offset;
}

const char *process_text(const struct process *process, uint32_t offset)
{
    const char *text = process_at(process, offset, 1, 1);
    if (!text || !memchr(text, 0, process->size_bytes - offset))
        return "";
    return text;
}

const struct spool_record *process_buffer(const struct process *process,
                                          const struct process_track *track)
{
    return process_at(process, track->data.buffer, spool_track_tail_records(track->data.records),
                      sizeof(struct spool_record));
}

const struct process_track *process_main_track(const struct process *process)
{
    FOR_EACH (track, process->tracks)
        if (track->number == process->header->main_track)
            return track;
    return NULL;
}

bool process_has_device(const struct process *process)
{
    FOR_EACH (track, process->tracks)
        if (track->data.device)
            return true;
    return false;
}

int32_t process_communicator_size(const struct process *process,
                                  const struct spool_communicator *communicator)
{
    if (communicator->size || !process->nccl_members || communicator->rank < 0)
        return communicator->size;
    int64_t present = (int64_t)communicator->rank;
    int64_t absent = INT32_MAX;
    while (absent - present > 1) {
        int64_t middle = present + (absent - present) / 2;
        if (map_get(process->nccl_members, hash_add(communicator->id, (uint64_t)middle)))
            present = middle;
        else
            absent = middle;
    }
    return (int32_t)absent;
}

int32_t process_nccl_peer(const struct process *process, uint32_t communicator, int32_t peer)
{
    if (peer < 0)
        return peer;
    if (!communicator || communicator > process->communicators.count)
        return PEER_OUTSIDE;
    uint64_t found =
        map_get(process->nccl_members,
                hash_add(process->communicators.items[communicator - 1]->id, (uint64_t)peer));
    if (!found)
        return PEER_OUTSIDE;
    return (int32_t)(found - 1);
}

uint32_t process_use_function(struct process *process, uint32_t function)
{
    if (!process_defines(process, function))
        return 0;
    process->functions.items[function].used = true;
    return function;
}

void process_spill(struct process *process)
{
    struct spill *spill = process->input->spill;
    process->nodes.items = spill_move(spill, process->nodes.items,
                                      process->nodes.count * sizeof *process->nodes.items);
    process->functions.items =
        spill_move(spill, process->functions.items,
                   process->functions.count * sizeof *process->functions.items);
}

void process_free(struct process *process)
{
    const struct spill *spill = process->input ? process->input->spill : NULL;
    FOR_EACH (track, process->tracks)
        free(track->blocks.items);
    if (process->holds_events_file)
        close(process->events_file);
    free(process->header);
    spill_free(spill, process->bytes);
    spill_free(spill, process->functions.items);
    free(process->tracks.items);
    spill_free(spill, process->nodes.items);
    free(process->communicators.items);
    free(process->traffic.items);
    free(process->lines.items);
    free(process->line_samples.items);
    free(process->time_series.items);
    free(process->thread_work.items);
    free(process->file_uses.items);
    free(process->memory_lines.items);
    free(process->folded_memory_lines.items);
    free(process->pools.items);
    free(process->submissions.items);
    free(process->tasks.items);
    spill_free(spill, process->node_by_offset);
    free(process->samples.items);
    map_free(&process->sample_by_offset);
    free(process->sampled_nodes);
    *process = (struct process){0};
}
