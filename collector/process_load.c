/*
 * This file loads a process. It copies the state file, has the chunks and the blocks read, and
 * closes the calls that were running at the last sign of life.
 */
#include "collector/process.h"

#include "collector/spool_chunks.h"
#include "collector/track_blocks.h"
#include "common/file.h"
#include "format/lost_children.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static bool copy_state(struct process *process, struct failure *failure)
{
    const struct spool_input *input = process->input;
    int file = spool_input_open_state(input);
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0) {
        failure_set(failure, "cannot read %s: %s", input->state_path, strerror(errno));
        if (file >= 0)
            close(file);
        return false;
    }
    /* A running process adds chunks meanwhile, so up to 4 MiB past its used bytes is copied too. */
    uint64_t size_bytes = input->state_bytes ? input->state_bytes : (uint64_t)status.st_size;
    if (size_bytes > input->header.used_bytes + (UINT64_C(4) << 20))
        size_bytes = input->header.used_bytes + (UINT64_C(4) << 20);
    process->header = calloc(1, sizeof *process->header);
    if (size_bytes >= input->header.header_bytes)
        process->bytes = spill_allocate(input->spill, size_bytes);
    else
        process->bytes = NULL;
    bool copied = process->header && process->bytes &&
                  file_read_at(file, process->bytes, size_bytes, input->state_offset);
    bool sound = copied && spool_header_take(process->header, process->bytes, size_bytes,
                                             input->state_path, failure);
    struct timespec now;
    process->is_running = sound && !input->state_bytes && process->header->holds_lock &&
                          flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (process->is_running && clock_gettime(CLOCK_REALTIME, &now) == 0)
        process->header->alive_unix_ns = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
    close(file);
    if (!copied)
        failure_set(failure, "cannot read %s: it is truncated, or memory is short",
                    input->state_path);
    process->size_bytes = size_bytes;
    process->damaged = size_bytes < input->header.used_bytes;
    return sound;
}

static void close_running_calls(struct process *process, struct process_track *track)
{
    int64_t paused_ticks = track->data.paused_ticks;
    track->end_ticks = process->end_ticks;
    if (paused_ticks > 0 && paused_ticks < track->end_ticks)
        track->end_ticks = paused_ticks;
    if (track->end_ticks < track->data.last_ticks)
        track->end_ticks = track->data.last_ticks;
    int64_t unaccounted_ticks = track->end_ticks - track->data.last_ticks;
    for (uint32_t depth = track->depth; depth > 0; depth--) {
        const struct spool_frame *frame = &track->frames[depth];
        int32_t index = process_node_at(process, frame->node);
        if (index < 0 || frame->start_ticks < process->header->first.ticks ||
            frame->start_ticks > track->end_ticks)
            continue;
        struct spool_node *node = process->nodes.items[index].data;
        int64_t open_ticks = track->end_ticks - frame->start_ticks;
        if (process_communicates(process, node->function))
            track->data.comm_ticks = frame->start_comm_ticks + open_ticks;
        node->flags |= NODE_OPEN;
        if (depth == track->depth)
            node->exclusive_ticks += unaccounted_ticks;
        if (!process_node_counts_time_many_times(node)) {
            node->inclusive_ticks += open_ticks;
            node->comm_ticks += track->data.comm_ticks - frame->start_comm_ticks;
        }
    }
}

/*
 * Enters the losses that a process could not enter in its own header, since it did not end normally
 * or stayed short of room.
 */
static void settle_losses(struct process *process)
{
    struct spool_header *header = process->header;
    char folder[PATH_MAX];
    path_folder(folder, sizeof folder, process->input->state_path);
    lost_children_count(header, folder);
    if (!header->held_since_ticks || !header->keeps_timeline)
        return;
    header->shortfalls |= header->held_for;
    if (!header->gap_ticks || header->held_since_ticks < header->gap_ticks)
        header->gap_ticks = header->held_since_ticks;
}

/* A process that hangs records nothing, so the keeper may have seen it alive after its last record.
 */
static int64_t last_alive_ticks(const struct spool_header *header)
{
    int64_t end_ticks = MAX(header->end_ticks, header->last.ticks);
    double alive_ticks = ((double)header->alive_unix_ns - (double)header->first_unix_ns) /
                         clock_pairs_ns_per_tick(header->first, header->last);
    if (!header->end_ticks && alive_ticks > 0 && alive_ticks < 1e17)
        end_ticks = MAX(end_ticks, header->first.ticks + (int64_t)alive_ticks);
    return end_ticks;
}

bool process_load(struct process *process, const struct spool_input *input, struct failure *failure)
{
    *process = (struct process){.input = input};
    if (!copy_state(process, failure)) {
        process_free(process);
        return false;
    }
    settle_losses(process);
    process->end_ticks = last_alive_ticks(process->header);
    struct map track_by_number = {0};
    bool well = spool_chunks_read(process, &track_by_number) &&
                track_blocks_find(process, &track_by_number);
    map_free(&track_by_number);
    if (!well) {
        process_free(process);
        return failure_set(failure, "out of memory reading %s", input->state_path);
    }
    FOR_EACH (track, process->tracks) {
        close_running_calls(process, track);
        track_blocks_drop_after_gap(process, track);
    }
    return true;
}
