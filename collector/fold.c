#include "collector/fold.h"

#include "common/file.h"

#include <fcntl.h>
#include <string.h>

static uint64_t function_key(const struct spool_function *function)
{
    const char *file = function->text + strlen(function->text) + 1;
    const char *module = file + strlen(file) + 1;
    return spool_function_identity(function, function->text, file, module);
}

static uint64_t pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* Returns a key that tells a record from the others of its type. */
static uint64_t key_of(enum spool_chunk_type type, uint32_t number, const void *record)
{
    uint64_t key = hash_add(type, type == CHUNK_FUNCTION ? 0 : number);
    switch (type) {
    case CHUNK_FUNCTION:
        return hash_add(key, function_key(record));
    case CHUNK_NODES: {
        const struct spool_node *node = record;
        key = hash_add(key, node->flags & (NODE_FOLDED | NODE_RECURSIVE));
        return hash_add(key, pair(node->function, node->parent));
    }
    case CHUNK_LINES: {
        const struct spool_lines *lines = record;
        key = hash_add(key, lines->count);
        return hash_add(key, pair(lines->function, (uint32_t)lines->first_line));
    }
    case CHUNK_SAMPLES: {
        const struct spool_sample *sample = record;
        key = hash_add(key, pair(sample->thread_slot, sample->before_init));
        return hash_add(key, pair(sample->function, sample->parent));
    }
    case CHUNK_THREAD_WORK:
        return hash_add(key, spool_thread_key(record));
    case CHUNK_LINE_SAMPLES: {
        const struct spool_line_sample *row = record;
        key = hash_add(key, pair(row->place, row->track));
        return hash_add(key, pair(row->node, (uint32_t)row->native << 16 | row->state));
    }
    case CHUNK_FILE_USE: {
        const struct spool_file_use *use = record;
        key = hash_add(key, pair(use->name, use->within_mpi));
        return hash_add(key, pair(use->node, use->site));
    }
    case CHUNK_FOLDED_MEMORY_LINE: {
        const struct spool_folded_memory_line *line = record;
        return hash_add(key, pair(line->node, line->site));
    }
    case CHUNK_TASK: {
        const struct spool_task *task = record;
        if (number != FOLD_SUM_OF_TASKS)
            return 0;
        return hash_add(hash_add(key, task->pool), task->track);
    }
    default:
        return 0;
    }
}

static uint64_t text_key(const char *text)
{
    return hash_text(CHUNK_REFERENCED, text);
}

uint32_t fold_add(struct fold *fold, enum spool_chunk_type type, uint32_t number, size_t size_bytes)
{
    struct spool_chunk chunk = {
        .type = type, .size_bytes = (uint32_t)SPOOL_ALIGNED(size_bytes), .number = number};
    char *end = fold->bytes.items + fold->bytes.count;
    memcpy(end, &chunk, sizeof chunk);
    memset(end + sizeof chunk, 0, chunk.size_bytes);
    fold->bytes.count += sizeof chunk + chunk.size_bytes;
    return (uint32_t)(fold->bytes.count - chunk.size_bytes);
}

bool fold_reserve(struct fold *fold, size_t size_bytes)
{
    return fold->bytes.count + size_bytes <= SPOOL_MAX_BYTES &&
           ARRAY_RESERVE(fold->bytes, size_bytes);
}

static uint32_t find_by_key(struct fold *fold, uint64_t key, enum spool_chunk_type type,
                            uint32_t number, const void *blank, size_t given_bytes,
                            size_t size_bytes)
{
    uint32_t offset = (uint32_t)map_get(&fold->offset_by_key, key);
    if (offset)
        return offset;
    offset = fold_add(fold, type, number, size_bytes);
    fold->has_failed |= !map_put(&fold->offset_by_key, key, offset);
    memcpy(fold_at(fold, offset), blank, given_bytes);
    return offset;
}

uint32_t fold_find(struct fold *fold, enum spool_chunk_type type, uint32_t number,
                   const void *blank, size_t given_bytes, size_t size_bytes)
{
    return find_by_key(fold, key_of(type, number, blank), type, number, blank, given_bytes,
                       size_bytes);
}

uint32_t fold_find_text(struct fold *fold, const char *text)
{
    size_t length = strnlen(text, SPOOL_NAME_BYTES - 1);
    return find_by_key(fold, text_key(text), CHUNK_REFERENCED, 0, text, length, length + 1);
}

bool fold_has_function(const struct fold *fold, const struct process_function *function)
{
    return map_get(&fold->offset_by_key, key_of(CHUNK_FUNCTION, 0, function->record));
}

uint32_t fold_find_function(struct fold *fold, const struct process_function *function)
{
    fold->function_count += !fold_has_function(fold, function);
    uint32_t offset = fold_find(fold, CHUNK_FUNCTION, fold->function_count, function->record,
                                function->size_bytes, function->size_bytes);
    return ((const struct spool_chunk *)fold_at(fold, offset))[-1].number;
}

bool fold_start(struct fold *fold, const struct spool_header *child, int serial)
{
    *fold = (struct fold){0};
    size_t header_bytes = SPOOL_ALIGNED(sizeof *child);
    if (!fold_reserve(fold, header_bytes))
        return false;
    memset(fold->bytes.items, 0, header_bytes);
    fold->bytes.count = header_bytes;
    struct spool_header *header = fold_header(fold);
    memcpy(header->magic, SPOOL_MAGIC, sizeof header->magic);
    header->version = SPOOL_VERSION;
    header->header_bytes = (uint32_t)header_bytes;
    header->pid = -1 - serial;
    header->owner_pid = child->owner_pid;
    header->rank = -1;
    header->holds_lock = true;
    header->mode = child->mode;
    header->keeps_timeline = child->keeps_timeline;
    header->clock_domain = child->clock_domain;
    header->first_unix_ns = child->first_unix_ns;
    header->first = child->first;
    header->last = child->last;
    TEXT_SET(header->run, "%s", child->run);
    TEXT_SET(header->output, "%s", child->output);
    TEXT_SET(header->patterns, "%s", child->patterns);
    return true;
}

static void index_chunk(struct fold *fold, const struct spool_chunk *chunk, uint32_t offset)
{
    uint64_t key = key_of(chunk->type, chunk->number, chunk + 1);
    if (key)
        fold->has_failed |= !map_put(&fold->offset_by_key, key, offset);
    if (chunk->type == CHUNK_FUNCTION)
        fold->function_count++;
    if (chunk->type == CHUNK_TRACK)
        fold->has_failed |= !ARRAY_PUSH(fold->tracks, offset);
    if (chunk->type == CHUNK_FILE_USE) {
        uint32_t name = ((const struct spool_file_use *)(chunk + 1))->name;
        fold->has_failed |= !map_put(&fold->offset_by_key, text_key(fold_at(fold, name)), name);
    }
}

/* Only this release's keeper writes a fold, and gives it its name once it is whole. */
bool fold_load(struct fold *fold, const char *state_path)
{
    *fold = (struct fold){0};
    SCOPED_FILE file = open(state_path, O_RDONLY | O_CLOEXEC);
    struct spool_header header;
    if (!file_read_at(file, &header, sizeof header, 0) || !fold_reserve(fold, header.used_bytes) ||
        !file_read_at(file, fold->bytes.items, header.used_bytes, 0) ||
        !ARRAY_RESERVE(fold->children, header.folded_count))
        return false;
    fold->children.count = header.folded_count;
    memcpy(fold->children.items, fold_at(fold, header.folded_children),
           header.folded_count * sizeof(uint64_t));
    /* The list of children and the tails come last, and are written anew each time. */
    fold->bytes.count = header.folded_children - sizeof(struct spool_chunk);
    for (uint32_t offset = header.header_bytes; offset < fold->bytes.count;) {
        const struct spool_chunk *chunk = fold_at(fold, offset);
        index_chunk(fold, chunk, offset + (uint32_t)sizeof *chunk);
        offset += (uint32_t)sizeof *chunk + chunk->size_bytes;
    }
    return !fold->has_failed;
}

static uint32_t add_copy(struct fold *fold, const void *bytes, size_t size_bytes)
{
    fold->has_failed |= !fold_reserve(fold, size_bytes + 2 * sizeof(struct spool_chunk));
    if (fold->has_failed)
        return 0;
    uint32_t offset = fold_add(fold, CHUNK_REFERENCED, 0, size_bytes + 1);
    if (size_bytes)
        memcpy(fold_at(fold, offset), bytes, size_bytes);
    return offset;
}

bool fold_save(struct fold *fold, int file, struct spool_record *const *tails)
{
    uint32_t children =
        add_copy(fold, fold->children.items, fold->children.count * sizeof(uint64_t));
    for (size_t i = 0; i < fold->tracks.count; i++) {
        int64_t records = ((struct spool_track *)fold_at(fold, fold->tracks.items[i]))->records;
        uint32_t buffer =
            add_copy(fold, tails[i], spool_track_tail_records(records) * sizeof **tails);
        ((struct spool_track *)fold_at(fold, fold->tracks.items[i]))->buffer = buffer;
    }
    struct spool_header *header = fold_header(fold);
    header->folded_children = children;
    header->folded_count = (uint32_t)fold->children.count;
    header->used_bytes = (uint32_t)fold->bytes.count;
    return !fold->has_failed && file_write_at(file, fold->bytes.items, fold->bytes.count, 0);
}

void fold_free(struct fold *fold)
{
    free(fold->bytes.items);
    map_free(&fold->offset_by_key);
    free(fold->tracks.items);
    free(fold->children.items);
    *fold = (struct fold){0};
}
