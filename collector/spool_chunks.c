#include "collector/spool_chunks.h"

#include "common/python_paths.h"

#include <string.h>
#include <sys/param.h>

struct loading {
    struct process *process;
    struct map *track_by_number; /* index + 1 */
    bool out_of_memory;
};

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
            (struct process_function){.record = record,
                                      .size_bytes = (uint32_t)used,
                                      .used = is_needed_without_node(record),
                                      .id = 0};
    return true;
}

static bool add_track(struct loading *loading, const struct spool_chunk *chunk, void *payload)
{
    struct process *process = loading->process;
    struct process_track track = {.number = chunk->number};
    if (chunk->size_bytes < SPOOL_V1_TRACK_BYTES)
        return false;
    memcpy(&track.data, payload, MIN(chunk->size_bytes, sizeof track.data));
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
        !map_put(loading->track_by_number, track.number, process->tracks.count);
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
    if (!map_get(loading->track_by_number, chunk->number))
        return true;
    for (size_t i = 0; i < chunk->size_bytes / sizeof *rows; i++) {
        if (rows[i].count && (rows[i].peer < 0 || rows[i].peer >= loading->process->header->ranks))
            return false;
        if (rows[i].count)
            loading->out_of_memory |= !ARRAY_PUSH(loading->process->traffic, &rows[i]);
    }
    return true;
}

static bool add_lines(struct loading *loading, const struct spool_chunk *chunk, void *payload)
{
    struct spool_lines *lines = payload;
    if (!map_get(loading->track_by_number, chunk->number))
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

static bool is_plausible(const struct process *process, const struct spool_node *node)
{
    /* The bound is generous, since a running process goes on while it is copied. */
    double most = 2 * ((double)process->end_ticks - (double)process->header->first.ticks) + 1e11;
    const int64_t times[] = {node->inclusive_ticks, node->exclusive_ticks, node->comm_ticks,
                             node->startup_ticks};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        if ((double)times[i] > most || (double)times[i] < -most)
            return false;
    return node->calls >= 0 && (double)node->calls < most &&
           process_defines(process, node->function);
}

static bool add_nodes(struct loading *loading, const struct spool_chunk *chunk, void *payload)
{
    struct process *process = loading->process;
    uint32_t track = (uint32_t)map_get(loading->track_by_number, chunk->number);
    struct spool_node *nodes = payload;
    bool sound = true;
    for (size_t i = 0; track && i < chunk->size_bytes / sizeof *nodes && !loading->out_of_memory;
         i++) {
        if (!nodes[i].function)
            continue;
        uint32_t site = process_use_function(process, nodes[i].function >> SPOOL_FUNCTION_BITS);
        nodes[i].function &= SPOOL_FUNCTION_MASK;
        if (process_node_counts_time_many_times(&nodes[i]))
            nodes[i].inclusive_ticks = nodes[i].comm_ticks = nodes[i].startup_ticks = 0;
        if (!is_plausible(process, &nodes[i])) {
            sound = false;
            continue;
        }
        bool is_async = process->tracks.items[track - 1].data.role == TRACK_ASYNC;
        int32_t parent = -1;
        if (!(nodes[i].flags & NODE_FOLDED) && !is_async)
            parent = process_node_at(process, nodes[i].parent);
        nodes[i].flags &= NODE_RECURSIVE | NODE_FOLDED | NODE_SAMPLED | NODE_COUNTED |
                          NODE_BYTES_UNKNOWN | NODE_CALLS_ESTIMATED;
        loading->out_of_memory =
            !ARRAY_PUSH(process->nodes, (struct process_node){.data = &nodes[i],
                                                              .parent = parent,
                                                              .track = track - 1,
                                                              .site = site,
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
            .data = data,
            .function = process_use_function(process, data->function & SPOOL_FUNCTION_MASK),
            .place = process_use_function(process, data->function >> SPOOL_FUNCTION_BITS),
            .parent = -1,
            .node = -1,
            .samples = data->samples,
            .ticks = data->ticks};
        if (data->function)
            sample.parent = (int32_t)map_get(&process->sample_by_offset, data->parent) - 1;
        bool has_sound_path = !data->function || (sample.function && sample.parent >= 0);
        bool has_sound_sums = data->samples >= 0 && data->samples <= INT64_C(1) << 40 &&
                              data->ticks >= 0 && data->ticks <= INT64_C(1) << 56;
        if (!has_sound_path || !has_sound_sums ||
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

/* A reader takes one chunk into the process. It returns false if the chunk is damaged. */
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

bool spool_chunks_read(struct process *process, struct map *track_by_number)
{
    process->node_by_offset =
        spill_allocate(process->input->spill,
                       (process->size_bytes / sizeof(struct spool_node) + 1) * sizeof(int32_t));
    struct loading loading = {.process = process,
                              .track_by_number = track_by_number,
                              .out_of_memory = !process->node_by_offset};
    size_t most_functions = process->size_bytes / (2 * sizeof(struct spool_chunk));
    loading.out_of_memory |=
        !ARRAY_RESERVE(process->functions, MIN(most_functions, SPOOL_MAX_FUNCTIONS));
    /* The other chunks refer to these three kinds, so these are read first. */
    read_chunks(&loading,
                (chunk_reader *[CHUNK_TYPE_END]){[CHUNK_FUNCTION] = add_function,
                                                 [CHUNK_TRACK] = add_track,
                                                 [CHUNK_COMMUNICATOR] = add_communicator});
    /* The nodes get all their room at once, since each smaller copy would stay resident. */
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
    return !loading.out_of_memory;
}
