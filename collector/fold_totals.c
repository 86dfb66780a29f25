#include "collector/fold_totals.h"

#include "common/python_paths.h"
#include "format/memory_episodes.h"
#include "format/spool_process.h"

#include <string.h>
#include <sys/param.h>

enum { MOST_TRACKS = 4096, EXACT_POOL_BYTES = 16 << 20, MOST_POOL_BYTES = 32 << 20 };
/* No record of a child's takes more than this many times its own size in the fold. */
enum { MOST_GROWTH = 3 };

struct adding {
    struct fold *fold;
    const struct process *child;
    struct fold_places *places;
    int counter_slots[SPOOL_MAX_COUNTERS]; /* the fold's slot for each of the child's, or -1 */
};

bool fold_totals_make_room(struct fold *fold, const struct process *child)
{
    size_t functions = fold->function_count;
    FOR_EACH (function, child->functions)
        functions += function->used && !fold_has_function(fold, function);
    return functions < SPOOL_MAX_FUNCTIONS &&
           fold->tracks.count + child->tracks.count <= MOST_TRACKS &&
           fold->bytes.count < SPOOL_MAX_BYTES / 4 &&
           fold_reserve(fold, MOST_GROWTH * child->size_bytes);
}

static struct spool_track *track_at(const struct fold *fold, uint32_t number)
{
    return fold_at(fold, fold->tracks.items[number]);
}

uint32_t fold_places_node(const struct fold_places *places, const struct fold *fold,
                          const struct process *child, uint32_t offset)
{
    int32_t node = process_node_at(child, offset);
    if (node >= 0)
        return places->nodes[node];
    for (size_t i = 0; offset && i < child->tracks.count; i++)
        if (child->tracks.items[i].data.root == offset)
            return track_at(fold, places->tracks[i])->root;
    return 0;
}

uint32_t fold_places_sample(const struct fold_places *places, const struct process *child,
                            uint32_t offset)
{
    uint64_t place = map_get(&child->sample_by_offset, offset);
    return place ? places->samples[place - 1] : 0;
}

static uint32_t node_of(const struct adding *adding, uint32_t offset)
{
    return fold_places_node(adding->places, adding->fold, adding->child, offset);
}

static uint32_t function_of(const struct adding *adding, uint32_t function)
{
    return adding->places->functions[function];
}

static uint32_t with_site(const struct adding *adding, uint32_t function, uint32_t site)
{
    return function_of(adding, function) | function_of(adding, site) << SPOOL_FUNCTION_BITS;
}

static int counter_slot(struct spool_header *header, const char *name, uint32_t role)
{
    uint32_t slot = 0;
    while (slot < header->counter_count && strcmp(header->counter_names[slot], name) != 0)
        slot++;
    if (slot == SPOOL_MAX_COUNTERS)
        return -1;
    header->counter_count = MAX(header->counter_count, slot + 1);
    TEXT_SET(header->counter_names[slot], "%s", name);
    header->counter_roles[slot] = role;
    return (int)slot;
}

static void add_header(struct adding *adding)
{
    const struct spool_header *child = adding->child->header;
    struct spool_header *header = fold_header(adding->fold);
    if (child->first.ticks < header->first.ticks) {
        header->first = child->first;
        header->first_unix_ns = child->first_unix_ns;
    }
    if (child->last.ticks > header->last.ticks)
        header->last = child->last;
    header->end_ticks = MAX(header->end_ticks, adding->child->end_ticks);
    if (child->gap_ticks && (!header->gap_ticks || child->gap_ticks < header->gap_ticks))
        header->gap_ticks = child->gap_ticks;
    header->shortfalls |= child->shortfalls;
    if (adding->child->damaged)
        header->shortfalls |= SHORTFALL_DAMAGED;
    header->overhead_ticks += process_overhead_ticks(adding->child);
    header->samples += child->samples;
    header->samples_cut += child->samples_cut;
    header->others_ready_ticks += child->others_ready_ticks;
    header->lost_calls += child->lost_calls;
    header->lost_threads += child->lost_threads;
    header->held_events += child->held_events;
    header->io_skipped += child->io_skipped;
    header->counted_processor_ns += child->counted_processor_ns;
    python_packages_merge(header->own_packages, sizeof header->own_packages, child->own_packages);
    for (size_t i = 0; header->patterns[i] && child->patterns[i]; i++)
        if (header->patterns[i] == '-' && child->patterns[i] == '+')
            header->patterns[i] = '+';
    for (uint32_t i = 0; i < child->counter_count; i++)
        adding->counter_slots[i] =
            counter_slot(header, child->counter_names[i], child->counter_roles[i]);
}

static void add_counts(struct adding *adding, struct spool_node *sum, const struct spool_node *node)
{
    uint32_t count = adding->child->header->counter_count;
    const int64_t *counts = process_at(adding->child, node->counts, count, sizeof *counts);
    if (!counts)
        return;
    if (!sum->counts)
        sum->counts =
            fold_add(adding->fold, CHUNK_REFERENCED, 0, SPOOL_MAX_COUNTERS * sizeof *counts);
    int64_t *sums = fold_at(adding->fold, sum->counts);
    for (uint32_t i = 0; i < count; i++)
        if (adding->counter_slots[i] >= 0)
            sums[adding->counter_slots[i]] += counts[i];
}

/* A main thread follows main threads only, since they go down the same paths. */
static bool can_take_over(const struct spool_track *track, const struct process *child,
                          const struct process_track *thread)
{
    bool is_main = thread->data.thread_id == child->header->pid;
    return track->role == thread->data.role && (track->thread_id == track->pid) == is_main &&
           track->last_ticks <= child->header->first.ticks;
}

static uint32_t make_track(struct fold *fold, const struct process *child,
                           const struct process_track *thread)
{
    uint32_t number = (uint32_t)fold->tracks.count;
    uint32_t offset = fold_add(fold, CHUNK_TRACK, number, sizeof(struct spool_track));
    struct spool_track *track = fold_at(fold, offset);
    track->root = fold_add(fold, CHUNK_REFERENCED, number, sizeof(struct spool_node));
    track->frames = fold_add(fold, CHUNK_REFERENCED, number, sizeof(struct spool_frame));
    track->role = thread->data.role;
    track->thread_id = thread->data.thread_id;
    track->pid = child->header->pid;
    fold->tracks.items[fold->tracks.count++] = offset;
    return number;
}

static void add_tracks(struct adding *adding)
{
    struct fold *fold = adding->fold;
    const struct process *child = adding->child;
    for (size_t i = 0; i < child->tracks.count; i++) {
        const struct process_track *thread = &child->tracks.items[i];
        uint32_t number = 0;
        while (number < fold->tracks.count && !can_take_over(track_at(fold, number), child, thread))
            number++;
        if (number == fold->tracks.count)
            number = make_track(fold, child, thread);
        adding->places->tracks[i] = number;
        struct spool_track *track = track_at(fold, number);
        track->last_ticks = MAX(child->end_ticks, child->header->first.ticks + 1);
        track->comm_ticks += thread->data.comm_ticks;
        track->active_ticks += thread->data.active_ticks;
        track->inactive_ticks += thread->data.inactive_ticks;
        if (child->header->gap_ticks)
            track->dropped_events += thread->data.dropped_events;
        add_counts(adding, fold_at(fold, track->root), thread->root);
    }
}

static void add_nodes(struct adding *adding)
{
    for (size_t i = 0; i < adding->child->nodes.count; i++) {
        const struct process_node *node = &adding->child->nodes.items[i];
        const struct spool_node *data = node->data;
        uint32_t track = adding->places->tracks[node->track];
        struct spool_node blank = {.function = with_site(adding, data->function, node->site),
                                   .parent = track_at(adding->fold, track)->root,
                                   .flags = data->flags & ~(uint32_t)NODE_OPEN};
        if (node->parent >= 0)
            blank.parent = adding->places->nodes[node->parent];
        adding->places->nodes[i] =
            fold_find(adding->fold, CHUNK_NODES, track, &blank, sizeof blank, sizeof blank);
        struct spool_node *sum = fold_at(adding->fold, adding->places->nodes[i]);
        sum->flags |= blank.flags;
        sum->calls += data->calls;
        sum->inclusive_ticks += data->inclusive_ticks;
        sum->exclusive_ticks += data->exclusive_ticks;
        sum->comm_ticks += data->comm_ticks;
        sum->bytes += data->bytes;
        add_counts(adding, sum, data);
    }
}

static void add_samples(struct adding *adding)
{
    for (size_t i = 0; i < adding->child->samples.count; i++) {
        const struct process_sample *sample = &adding->child->samples.items[i];
        struct spool_sample blank = *sample->data;
        blank.function = with_site(adding, sample->function, sample->place);
        if (sample->parent >= 0)
            blank.parent = adding->places->samples[sample->parent];
        else
            blank.parent = node_of(adding, sample->data->parent);
        blank.samples = blank.ticks = 0;
        adding->places->samples[i] =
            fold_find(adding->fold, CHUNK_SAMPLES, 0, &blank, sizeof blank, sizeof blank);
        struct spool_sample *sum = fold_at(adding->fold, adding->places->samples[i]);
        sum->samples += sample->data->samples;
        sum->ticks += sample->data->ticks;
    }
}

static void *find(struct adding *adding, enum spool_chunk_type type, const void *blank,
                  size_t size_bytes)
{
    return fold_at(adding->fold, fold_find(adding->fold, type, 0, blank, size_bytes, size_bytes));
}

static void add_lines(struct adding *adding, const struct spool_lines *lines)
{
    struct spool_lines blank = {.function = function_of(adding, lines->function),
                                .first_line = lines->first_line,
                                .count = lines->count};
    size_t size_bytes = sizeof blank + lines->count * sizeof *lines->rows;
    struct spool_lines *sum = fold_at(
        adding->fold, fold_find(adding->fold, CHUNK_LINES, 0, &blank, sizeof blank, size_bytes));
    for (uint32_t i = 0; i < lines->count; i++) {
        if (lines->rows[i].source)
            sum->rows[i].source = function_of(adding, lines->rows[i].source);
        sum->rows[i].hits += lines->rows[i].hits;
        sum->rows[i].ticks += lines->rows[i].ticks;
    }
}

static void add_line_sample(struct adding *adding, const struct spool_line_sample *row)
{
    struct spool_line_sample blank = {.place = with_site(adding, row->place & SPOOL_FUNCTION_MASK,
                                                         row->place >> SPOOL_FUNCTION_BITS),
                                      .track = node_of(adding, row->track),
                                      .node = node_of(adding, row->node),
                                      .native = (uint16_t)function_of(adding, row->native),
                                      .state = row->state,
                                      .first_ticks = row->first_ticks};
    struct spool_line_sample *sum = find(adding, CHUNK_LINE_SAMPLES, &blank, sizeof blank);
    sum->samples += row->samples;
    sum->ticks += row->ticks;
    sum->first_ticks = MIN(sum->first_ticks, row->first_ticks);
    sum->last_ticks = MAX(sum->last_ticks, MAX(row->first_ticks, row->last_ticks));
    sum->probes += row->probes;
    sum->probe_speeds += row->probe_speeds;
}

static void add_thread_work(struct adding *adding, const struct spool_thread_work *row)
{
    struct spool_thread_work blank = {.place = with_site(adding, row->place & SPOOL_FUNCTION_MASK,
                                                         row->place >> SPOOL_FUNCTION_BITS),
                                      .track = node_of(adding, row->track),
                                      .member = row->member,
                                      .pool = row->pool,
                                      .runtime = row->runtime,
                                      .first_ticks = row->first_ticks};
    struct spool_thread_work *sum = find(adding, CHUNK_THREAD_WORK, &blank, sizeof blank);
    sum->samples += row->samples;
    sum->working_ns += row->working_ns;
    sum->spinning_ns += row->spinning_ns;
    sum->blas_ns += row->blas_ns;
    sum->asleep_ns += row->asleep_ns;
    sum->still_waiting_ns += row->still_waiting_ns;
    sum->first_ticks = MIN(sum->first_ticks, row->first_ticks);
    sum->last_ticks = MAX(sum->last_ticks, row->last_ticks);
}

static void add_file_use(struct adding *adding, const struct spool_file_use *use)
{
    struct spool_file_use blank = {
        .name = fold_find_text(adding->fold, process_text(adding->child, use->name)),
        .node = node_of(adding, use->node),
        .site = function_of(adding, use->site),
        .within_mpi = use->within_mpi};
    struct spool_file_use *sum = find(adding, CHUNK_FILE_USE, &blank, sizeof blank);
    sum->size_bytes = MAX(sum->size_bytes, use->size_bytes);
    for (int i = 0; i < FILE_SUMS; i++)
        sum->sums[i] += use->sums[i];
}

static void add_memory_line(struct adding *adding, const struct spool_memory_line *line)
{
    struct spool_memory_episode episode =
        memory_episode_of(line, adding->child->header, adding->child->end_ticks);
    if (!memory_episode_bytes(&episode))
        return;
    struct spool_folded_memory_line blank = {.node = node_of(adding, line->node),
                                             .site = function_of(adding, line->site)};
    memory_episode_fold(find(adding, CHUNK_FOLDED_MEMORY_LINE, &blank, sizeof blank), &episode);
}

static void copy_record(struct adding *adding, enum spool_chunk_type type, const void *record,
                        size_t size_bytes)
{
    memcpy(fold_at(adding->fold, fold_add(adding->fold, type, 0, size_bytes)), record, size_bytes);
}

static void add_task(struct adding *adding, struct spool_task task, bool is_exact)
{
    task.function = function_of(adding, task.function);
    task.track = node_of(adding, task.track);
    if (is_exact) {
        copy_record(adding, CHUNK_TASK, &task, sizeof task);
        return;
    }
    struct spool_task blank = {.pool = task.pool,
                               .key = task.key,
                               .start_ticks = task.start_ticks,
                               .function = task.function,
                               .track = task.track,
                               .pid = task.pid};
    uint32_t sum =
        fold_find(adding->fold, CHUNK_TASK, FOLD_SUM_OF_TASKS, &blank, sizeof blank, sizeof blank);
    spool_task_add(fold_at(adding->fold, sum), &task);
}

/*
 * Once a fold has many rows of pools, it only adds tasks up. Past MOST_POOL_BYTES it takes no more.
 */
static void add_pools(struct adding *adding)
{
    const struct process *child = adding->child;
    struct spool_header *header = fold_header(adding->fold);
    header->lacks_tasks |= child->header->lacks_tasks;
    if (child->pools.count && header->folded_pool_bytes >= MOST_POOL_BYTES) {
        header->lacks_tasks = true;
        return;
    }
    bool is_exact = header->folded_pool_bytes < EXACT_POOL_BYTES;
    size_t earlier_bytes = adding->fold->bytes.count;
    FOR_EACH (task, child->tasks)
        add_task(adding, **task, is_exact);
    FOR_EACH (member, child->pools) {
        struct spool_pool pool = **member;
        struct spool_task running;
        if (spool_task_running(&running, &pool, child->end_ticks))
            add_task(adding, running, is_exact);
        pool.running_ticks = pool.running_function = 0;
        pool.track = node_of(adding, pool.track);
        if (is_exact || !pool.track)
            copy_record(adding, CHUNK_POOL, &pool, sizeof pool);
    }
    FOR_EACH (row, child->submissions) {
        struct spool_submission submission = **row;
        submission.site = function_of(adding, submission.site);
        copy_record(adding, CHUNK_SUBMISSION, &submission, sizeof submission);
    }
    size_t added_bytes = adding->fold->bytes.count - earlier_bytes;
    header->folded_pool_bytes += (uint32_t)added_bytes;
}

bool fold_totals_add(struct fold *fold, const struct process *child, struct fold_places *places)
{
    *places =
        (struct fold_places){.tracks = calloc(child->tracks.count + 1, sizeof(uint32_t)),
                             .functions = calloc(child->functions.count + 1, sizeof(uint32_t)),
                             .nodes = calloc(child->nodes.count + 1, sizeof(uint32_t)),
                             .samples = calloc(child->samples.count + 1, sizeof(uint32_t))};
    if (!places->tracks || !places->functions || !places->nodes || !places->samples ||
        !ARRAY_RESERVE(fold->tracks, child->tracks.count) ||
        !ARRAY_PUSH(fold->children, spool_process_identity(child->header)))
        return false;
    for (size_t i = 0; i < child->functions.count; i++)
        if (child->functions.items[i].used)
            places->functions[i] = fold_find_function(fold, &child->functions.items[i]);

    struct adding adding = {.fold = fold, .child = child, .places = places};
    add_header(&adding);
    add_tracks(&adding);
    add_nodes(&adding);
    add_samples(&adding);
    FOR_EACH (lines, child->lines)
        add_lines(&adding, *lines);
    FOR_EACH (row, child->line_samples)
        add_line_sample(&adding, *row);
    FOR_EACH (row, child->thread_work)
        add_thread_work(&adding, *row);
    FOR_EACH (use, child->file_uses)
        add_file_use(&adding, *use);
    FOR_EACH (line, child->memory_lines)
        add_memory_line(&adding, *line);
    add_pools(&adding);
    return !fold->has_failed;
}

void fold_places_free(struct fold_places *places)
{
    free(places->tracks);
    free(places->functions);
    free(places->nodes);
    free(places->samples);
}
