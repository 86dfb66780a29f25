#include "collector/process.h"

#include "common/file.h"
#include "common/python_paths.h"
#include "format/block.h"
#include "format/lost_children.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

struct loading {
    struct process *process;
    struct map track_by_number; /* index + 1 */
    bool out_of_memory;
};

void *process_at(const struct process *process, uint32_t offset, size_t count, size_t item_bytes)
{
    bool within = offset >= process->header->header_bytes && offset % SPOOL_ALIGNMENT == 0 &&
                  offset <= process->size_bytes &&
                  count <= (process->size_bytes - offset) / item_bytes;
    return within ? process->bytes + offset : NULL;
}

const char *process_text(const struct process *process, uint32_t offset)
{
    const char *text = process_at(process, offset, 1, 1);
    return text && memchr(text, 0, process->size_bytes - offset) ? text : "";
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
    if (peer < 0 || !communicator || communicator > process->communicators.count)
        return peer < 0 ? peer : PEER_OUTSIDE;
    uint64_t found =
        map_get(process->nccl_members,
                hash_add(process->communicators.items[communicator - 1]->id, (uint64_t)peer));
    return found ? (int32_t)(found - 1) : PEER_OUTSIDE;
}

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
    process->bytes =
        size_bytes >= input->header.header_bytes ? spill_allocate(input->spill, size_bytes) : NULL;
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

/* The analysis makes nodes for NCCL's calls, and for the work that explains a wait. */
static bool is_needed_without_node(const struct spool_function *function)
{
    return function->kind == FUNCTION_LIBRARY ||
           (function->kind == FUNCTION_COMM && text_starts_with(function->text, "nccl:")) ||
           (function->kind == FUNCTION_DEVICE_WAIT &&
            strcmp(function->text, DEVICE_WORK_NAME) == 0);
}

/* Returns by how many bytes the record has shrunk. */
static size_t unify_cell_name(struct spool_function *record)
{
    char *file = record->text + strlen(record->text) + 1;
    char *module = file + strlen(file) + 1;
    python_path_unify_cell(file);
    char *after_file = file + strlen(file) + 1;
    memmove(after_file, module, strlen(module) + 1);
    return (size_t)(module - after_file);
}

static bool add_function(struct loading *loading, const struct spool_chunk *chunk, void *payload)
{
    struct process *process = loading->process;
    struct spool_function *record = payload;
    if (chunk->size_bytes < sizeof *record || record->kind > UINT8_MAX || !chunk->number ||
        chunk->number >= SPOOL_MAX_FUNCTIONS)
        return false;
    size_t used = sizeof *record;
    for (int i = 0; i < 3; i++) {
        size_t length = strnlen((const char *)payload + used, chunk->size_bytes - used);
        used += length + 1;
        if (used > chunk->size_bytes || length >= SPOOL_NAME_BYTES)
            return false;
    }
    used -= unify_cell_name(record);
    while (process->functions.count <= chunk->number && !loading->out_of_memory)
        loading->out_of_memory = !ARRAY_PUSH(process->functions, (struct process_function){0});
    if (!loading->out_of_memory)
        process->functions.items[chunk->number] =
            (struct process_function){record, (uint32_t)used, is_needed_without_node(record), 0};
    return true;
}

static bool add_track(struct loading *loading, const struct spool_chunk *chunk, void *payload)
{
    struct process *process = loading->process;
    struct process_track track = {.number = chunk->number};
    if (chunk->size_bytes < SPOOL_V1_TRACK_BYTES)
        return false;
    memcpy(&track.data, payload,
           chunk->size_bytes < sizeof track.data ? chunk->size_bytes : sizeof track.data);
    if (track.data.role == TRACK_SCRATCH || track.data.role >= TRACK_ROLE_COUNT)
        return true;
    track.depth = track.data.depth;
    track.root = process_at(process, track.data.root, 1, sizeof *track.root);
    track.frames =
        process_at(process, track.data.frames, (size_t)track.depth + 1, sizeof *track.frames);
    if (!track.root || !process_buffer(process, &track))
        return false;
    if (!track.frames)
        track.depth = 0;
    loading->out_of_memory |=
        !ARRAY_PUSH(process->tracks, track) ||
        !map_put(&loading->track_by_number, track.number, process->tracks.count);
    if (track.data.last_ticks > process->end_ticks)
        process->end_ticks = track.data.last_ticks;
    return track.frames;
}

static bool add_communicator(struct loading *loading, const struct spool_chunk *chunk,
                             void *payload)
{
    struct process *process = loading->process;
    if (chunk->size_bytes < sizeof(struct spool_communicator) ||
        chunk->number != process->communicators.count + 1)
        return false;
    loading->out_of_memory |= !ARRAY_PUSH(process->communicators, payload);
    return true;
}

static bool add_traffic(struct loading *loading, const struct spool_chunk *chunk, void *payload)
{
    const struct spool_traffic *rows = payload;
    if (!map_get(&loading->track_by_number, chunk->number))
        return true;
    for (size_t i = 0; i < chunk->size_bytes / sizeof *rows; i++) {
        if (rows[i].count && (rows[i].peer < 0 || rows[i].peer >= loading->process->header->ranks))
            return false;
        if (rows[i].count)
            loading->out_of_memory |= !ARRAY_PUSH(loading->process->traffic, &rows[i]);
    }
    return true;
}

static bool defines(const struct process *process, uint32_t function)
{
    return function < process->functions.count && process->functions.items[function].record;
}

uint32_t process_use_function(struct process *process, uint32_t function)
{
    if (!defines(process, function))
        return 0;
    process->functions.items[function].used = true;
    return function;
}

static bool add_lines(struct loading *loading, const struct spool_chunk *chunk, void *payload)
{
    struct spool_lines *lines = payload;
    if (!map_get(&loading->track_by_number, chunk->number))
        return true;
    if (chunk->size_bytes < sizeof *lines ||
        lines->count > (chunk->size_bytes - sizeof *lines) / sizeof *lines->rows ||
        !process_use_function(loading->process, lines->function))
        return false;
    for (uint32_t i = 0; i < lines->count; i++)
        lines->rows[i].source = process_use_function(loading->process, lines->rows[i].source);
    loading->out_of_memory |= !ARRAY_PUSH(loading->process->lines, lines);
    return true;
}

static bool add_file_use(struct loading *loading, const struct spool_chunk *chunk, void *payload)
{
    struct spool_file_use *use = payload;
    if (chunk->size_bytes < sizeof *use)
        return false;
    use->site = process_use_function(loading->process, use->site);
    loading->out_of_memory |= !ARRAY_PUSH(loading->process->file_uses, use);
    return true;
}

static bool add_memory_line(struct loading *loading, const struct spool_chunk *chunk, void *payload)
{
    struct spool_memory_line *line = payload;
    if (chunk->size_bytes < sizeof *line)
        return false;
    line->site = process_use_function(loading->process, line->site);
    loading->out_of_memory |= !ARRAY_PUSH(loading->process->memory_lines, line);
    return true;
}

static bool add_folded_memory_line(struct loading *loading, const struct spool_chunk *chunk,
                                   void *payload)
{
    struct spool_folded_memory_line *line = payload;
    if (chunk->size_bytes < sizeof *line)
        return false;
    line->site = process_use_function(loading->process, line->site);
    loading->out_of_memory |= !ARRAY_PUSH(loading->process->folded_memory_lines, line);
    return true;
}

static bool add_pool(struct loading *loading, const struct spool_chunk *chunk, void *payload)
{
    struct spool_pool *pool = payload;
    if (chunk->size_bytes < sizeof *pool)
        return false;
    pool->library[sizeof pool->library - 1] = '\0';
    pool->running_function = process_use_function(loading->process, pool->running_function);
    loading->out_of_memory |= !ARRAY_PUSH(loading->process->pools, pool);
    return true;
}

static bool add_submission(struct loading *loading, const struct spool_chunk *chunk, void *payload)
{
    struct spool_submission *submission = payload;
    if (chunk->size_bytes < sizeof *submission)
        return false;
    submission->site = process_use_function(loading->process, submission->site);
    loading->out_of_memory |= !ARRAY_PUSH(loading->process->submissions, submission);
    return true;
}

static bool add_task(struct loading *loading, const struct spool_chunk *chunk, void *payload)
{
    struct spool_task *task = payload;
    if (chunk->size_bytes < sizeof *task)
        return false;
    task->function = process_use_function(loading->process, task->function);
    loading->out_of_memory |= !ARRAY_PUSH(loading->process->tasks, task);
    return true;
}

/* Its calls lie within each other. Their time is in the outermost call's node. */
static bool counts_time_many_times(const struct spool_node *node)
{
    return (node->flags & NODE_FOLDED) && (node->flags & NODE_RECURSIVE);
}

static bool is_plausible(const struct process *process, const struct spool_node *node)
{
    /* Generous, since a running process goes on while it is copied. */
    double most = 2 * ((double)process->end_ticks - (double)process->header->first.ticks) + 1e11;
    const int64_t times[] = {node->inclusive_ticks, node->exclusive_ticks, node->comm_ticks,
                             node->startup_ticks};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        if ((double)times[i] > most || (double)times[i] < -most)
            return false;
    return node->calls >= 0 && (double)node->calls < most && defines(process, node->function);
}

static bool add_nodes(struct loading *loading, const struct spool_chunk *chunk, void *payload)
{
    struct process *process = loading->process;
    uint32_t track = (uint32_t)map_get(&loading->track_by_number, chunk->number);
    struct spool_node *nodes = payload;
    bool sound = true;
    for (size_t i = 0; track && i < chunk->size_bytes / sizeof *nodes && !loading->out_of_memory;
         i++) {
        if (!nodes[i].function)
            continue;
        uint32_t site = process_use_function(process, nodes[i].function >> SPOOL_FUNCTION_BITS);
        nodes[i].function &= SPOOL_FUNCTION_MASK;
        if (counts_time_many_times(&nodes[i]))
            nodes[i].inclusive_ticks = nodes[i].comm_ticks = nodes[i].startup_ticks = 0;
        if (!is_plausible(process, &nodes[i])) {
            sound = false;
            continue;
        }
        bool is_async = process->tracks.items[track - 1].data.role == TRACK_ASYNC;
        int32_t parent = (nodes[i].flags & NODE_FOLDED) || is_async
                             ? -1
                             : process_node_at(process, nodes[i].parent);
        nodes[i].flags &= NODE_RECURSIVE | NODE_FOLDED | NODE_SAMPLED | NODE_COUNTED |
                          NODE_BYTES_UNKNOWN | NODE_CALLS_ESTIMATED;
        loading->out_of_memory =
            !ARRAY_PUSH(process->nodes, (struct process_node){&nodes[i], parent, track - 1, site,
                                                              .has_origin = is_async});
        process->node_by_offset[(size_t)((char *)&nodes[i] - process->bytes) / sizeof *nodes] =
            (int32_t)process->nodes.count;
        process_use_function(process, nodes[i].function);
    }
    return sound;
}

static bool add_samples(struct loading *loading, const struct spool_chunk *chunk, void *payload)
{
    struct process *process = loading->process;
    const struct spool_sample *samples = payload;
    size_t count = chunk->size_bytes / sizeof *samples;
    bool sound = true;
    for (const struct spool_sample *data = samples;
         data < samples + count && !loading->out_of_memory; data++) {
        if (!data->thread_id)
            continue;
        struct process_sample sample = {
            data,
            process_use_function(process, data->function & SPOOL_FUNCTION_MASK),
            process_use_function(process, data->function >> SPOOL_FUNCTION_BITS),
            data->function ? (int32_t)map_get(&process->sample_by_offset, data->parent) - 1 : -1,
            -1,
            data->samples,
            data->ticks};
        if ((data->function && (!sample.function || sample.parent < 0)) || data->samples < 0 ||
            data->ticks < 0 || data->samples > INT64_C(1) << 40 || data->ticks > INT64_C(1) << 56 ||
            data->thread_slot >= PROCESS_MAX_SAMPLED_THREADS) {
            sound = false;
            continue;
        }
        loading->out_of_memory =
            !ARRAY_PUSH(process->samples, sample) ||
            !map_put(&process->sample_by_offset, (uint64_t)((const char *)data - process->bytes),
                     process->samples.count);
    }
    return sound;
}

static bool add_thread_work(struct loading *loading, const struct spool_chunk *chunk, void *payload)
{
    struct process *process = loading->process;
    struct spool_thread_work *row = payload;
    if (chunk->size_bytes < sizeof *row ||
        (uint64_t)(row->samples | row->working_ns | row->spinning_ns | row->blas_ns |
                   row->asleep_ns | row->still_waiting_ns) >= SPOOL_LONGEST_SUM)
        return false;
    if (!process_use_function(process, row->place & SPOOL_FUNCTION_MASK) ||
        !process_use_function(process, row->place >> SPOOL_FUNCTION_BITS))
        row->place = 0;
    if (row->last_ticks)
        loading->out_of_memory |= !ARRAY_PUSH(process->thread_work, row);
    return true;
}

static bool add_time_series(struct loading *loading, const struct spool_chunk *chunk, void *payload)
{
    struct process *process = loading->process;
    const struct spool_time_series *series = payload;
    if (chunk->size_bytes < sizeof *series)
        return false;
    if (series->place && !(process_use_function(process, series->place & SPOOL_FUNCTION_MASK) &&
                           process_use_function(process, series->place >> SPOOL_FUNCTION_BITS)))
        return false;
    loading->out_of_memory |= !ARRAY_PUSH(process->time_series, series);
    return true;
}

static bool add_line_samples(struct loading *loading, const struct spool_chunk *chunk,
                             void *payload)
{
    struct process *process = loading->process;
    struct spool_line_sample *rows = payload;
    bool sound = true;
    for (struct spool_line_sample *row = rows; row < rows + chunk->size_bytes / sizeof *row;
         row++) {
        if (!row->place)
            continue;
        row->native = (uint16_t)process_use_function(process, row->native);
        if (process_use_function(process, row->place & SPOOL_FUNCTION_MASK) &&
            process_use_function(process, row->place >> SPOOL_FUNCTION_BITS) &&
            (uint64_t)row->ticks < UINT64_C(1) << 56 && (uint64_t)row->samples < UINT64_C(1) << 40)
            loading->out_of_memory |= !ARRAY_PUSH(process->line_samples, row);
        else
            sound = false;
    }
    return sound;
}

typedef bool chunk_reader(struct loading *, const struct spool_chunk *, void *payload);

static void read_chunks(struct loading *loading, chunk_reader *const readers[CHUNK_TYPE_END])
{
    struct process *process = loading->process;
    size_t offset = process->header->header_bytes;
    while (offset + sizeof(struct spool_chunk) <= process->size_bytes && !loading->out_of_memory) {
        struct spool_chunk *chunk = (struct spool_chunk *)(process->bytes + offset);
        void *payload =
            process_at(process, (uint32_t)(offset + sizeof *chunk), chunk->size_bytes, 1);
        if (!payload || !chunk->size_bytes || chunk->size_bytes % SPOOL_ALIGNMENT)
            break;
        /* Past `used_bytes` lies what a running process added while it was being copied. */
        if (chunk->type < CHUNK_TYPE_END && readers[chunk->type] &&
            !readers[chunk->type](loading, chunk, payload))
            process->damaged |= offset < process->header->used_bytes;
        offset += sizeof *chunk + chunk->size_bytes;
    }
    process->damaged |= offset < process->input->header.used_bytes;
}

static void add_blocks(struct loading *loading, int file, struct byte_range range)
{
    struct block_header block;
    for (uint64_t offset = range.offset;
         !loading->out_of_memory && block_read_header(file, offset, range.end, &block);
         offset += sizeof block + block.size_bytes) {
        uint64_t index = map_get(&loading->track_by_number, block.track & ~BLOCK_THINNED);
        struct process_track *track = index ? &loading->process->tracks.items[index - 1] : NULL;
        bool is_thinned = block.track & BLOCK_THINNED;
        if (!track || (!is_thinned && block.first_record != track->filed_records))
            continue;
        track->is_thinned |= is_thinned;
        if (!is_thinned)
            track->filed_records += SPOOL_BUFFER_RECORDS;
        else if (block.first_record > 0 && block.first_record < INT64_MAX / 2)
            track->filed_records = block.first_record;
        loading->out_of_memory = !ARRAY_PUSH(
            track->blocks, (struct byte_range){offset, offset + sizeof block + block.size_bytes});
    }
}

/* After the state, so that any buffer reused since is found here instead. */
static void find_blocks(struct loading *loading)
{
    const struct spool_input *input = loading->process->input;
    int file = spool_input_open_events(input);
    struct stat status = {0};
    if (file < 0)
        return;
    FOR_EACH (range, input->events)
        add_blocks(loading, file, *range);
    if (!input->state_bytes && fstat(file, &status) == 0)
        add_blocks(loading, file, (struct byte_range){0, (uint64_t)status.st_size});
    struct process *process = loading->process;
    process->events_file = file;
    process->holds_events_file =
        process->is_running && !process->header->end_ticks && status.st_size > 0;
    if (!process->holds_events_file)
        close(file);
}

static void close_running_calls(struct process *process, struct process_track *track)
{
    int64_t paused_ticks = track->data.paused_ticks;
    track->end_ticks =
        paused_ticks > 0 && paused_ticks < process->end_ticks ? paused_ticks : process->end_ticks;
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
        node->exclusive_ticks += depth == track->depth ? unaccounted_ticks : 0;
        if (!counts_time_many_times(node)) {
            node->inclusive_ticks += open_ticks;
            node->comm_ticks += track->data.comm_ticks - frame->start_comm_ticks;
        }
    }
}

/* What a process could not enter in its header, since it did not end normally or stayed short. */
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

/* Records that follow a missing block are of no use, since they may repeat its operations. */
static void drop_after_blocks(struct process *process, struct process_track *track)
{
    const struct spool_record *buffer = process_buffer(process, track);
    for (size_t i = 0; i < spool_track_tail_records(track->data.records); i++)
        track->data.dropped_events += (buffer[i].head & RECORD_CALL) != 0;
    track->data.records = track->filed_records;
    process->damaged |= !process->header->held_since_ticks;
}

bool process_load(struct process *process, const struct spool_input *input, struct failure *failure)
{
    *process = (struct process){.input = input};
    if (!copy_state(process, failure)) {
        process_free(process);
        return false;
    }
    settle_losses(process);
    const struct spool_header *header = process->header;
    process->end_ticks =
        header->end_ticks > header->last.ticks ? header->end_ticks : header->last.ticks;
    double alive_ticks = ((double)header->alive_unix_ns - (double)header->first_unix_ns) /
                         clock_pairs_ns_per_tick(header->first, header->last);
    if (!header->end_ticks && alive_ticks > 0 && alive_ticks < 1e17 &&
        header->first.ticks + (int64_t)alive_ticks > process->end_ticks)
        process->end_ticks = header->first.ticks + (int64_t)alive_ticks;
    process->node_by_offset = spill_allocate(
        input->spill, (process->size_bytes / sizeof(struct spool_node) + 1) * sizeof(int32_t));
    struct loading loading = {.process = process, .out_of_memory = !process->node_by_offset};
    size_t most_functions = process->size_bytes / (2 * sizeof(struct spool_chunk));
    loading.out_of_memory |=
        !ARRAY_RESERVE(process->functions,
                       most_functions < SPOOL_MAX_FUNCTIONS ? most_functions : SPOOL_MAX_FUNCTIONS);
    read_chunks(&loading,
                (chunk_reader *[CHUNK_TYPE_END]){[CHUNK_FUNCTION] = add_function,
                                                 [CHUNK_TRACK] = add_track,
                                                 [CHUNK_COMMUNICATOR] = add_communicator});
    /* At once, since growing it would leave each smaller copy behind as resident memory. */
    loading.out_of_memory |=
        !ARRAY_RESERVE(process->nodes, process->size_bytes / sizeof(struct spool_node));
    read_chunks(&loading, (chunk_reader *[CHUNK_TYPE_END]){
                              [CHUNK_NODES] = add_nodes,
                              [CHUNK_TRAFFIC] = add_traffic,
                              [CHUNK_LINES] = add_lines,
                              [CHUNK_THREAD_WORK] = add_thread_work,
                              [CHUNK_FILE_USE] = add_file_use,
                              [CHUNK_MEMORY_LINE] = add_memory_line,
                              [CHUNK_FOLDED_MEMORY_LINE] = add_folded_memory_line,
                              [CHUNK_POOL] = add_pool,
                              [CHUNK_SUBMISSION] = add_submission,
                              [CHUNK_TASK] = add_task,
                              [CHUNK_SAMPLES] = add_samples,
                              [CHUNK_TIME_SERIES] = add_time_series,
                              [CHUNK_LINE_SAMPLES] = add_line_samples});
    process->header->collective.function =
        process_use_function(process, process->header->collective.function);
    FOR_EACH (track, process->tracks)
        track->data.pending = process_use_function(process, track->data.pending);
    find_blocks(&loading);
    map_free(&loading.track_by_number);
    for (size_t i = 0; i < process->tracks.count && !loading.out_of_memory; i++) {
        struct process_track *track = &process->tracks.items[i];
        close_running_calls(process, track);
        if (track->data.records < 0 ||
            track->data.records > track->filed_records + SPOOL_BUFFER_RECORDS)
            drop_after_blocks(process, track);
    }
    if (!loading.out_of_memory)
        return true;
    process_free(process);
    return failure_set(failure, "out of memory reading %s", input->state_path);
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
