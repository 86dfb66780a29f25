#include "sources/sampler/line_samples.h"

#include "lib/record/memory_hooks.h"
#include "lib/spool/spool.h"
#include "sources/sampler/jit_symbols.h"
#include "sources/sampler/libraries.h"
#include "sources/sampler/time_series.h"

/* Past the first limit, new rows keep their line alone. */
enum {
    MOST_DETAILED_ROWS = 20000,
    MOST_ROWS = 30000,
    ROWS_PER_CHUNK = 64,
    SHORTEST_ROW = 6, /* in samples */
    MOST_ADDRESSES = 1 << 14
};

static struct map rows; /* the latest one's offset, and above that the samples in earlier ones */
static struct map natives;
static size_t row_count;
struct origin line_samples_running;
static struct spool_line_sample *next_free;
static struct spool_line_sample *free_end;

void line_samples_start(void)
{
    map_free(&rows);
    map_free(&natives);
    next_free = free_end = NULL;
    row_count = 0;
    line_samples_running = (struct origin){0};
}

void line_samples_forget_addresses(void)
{
    map_free(&natives);
}

static uint16_t native_at(uintptr_t address)
{
    uint64_t known = map_get(&natives, address);
    if (known)
        return (uint16_t)known;
    if (natives.count == MOST_ADDRESSES)
        map_free(&natives);
    struct library *library = libraries_find(address);
    if (library)
        known = libraries_intern_function(library, address);
    else
        known = jit_symbols_intern(address);
    map_put(&natives, address, known | UINT64_C(1) << 32);
    return (uint16_t)known;
}

static uint64_t key_of(const struct spool_line_sample *row)
{
    return hash_add(hash_add((uint64_t)row->place << 32 | row->track, row->node),
                    (uint64_t)row->native << 16 | row->state);
}

static struct spool_line_sample *add_row(struct spool_line_sample wanted, uint64_t earlier_samples)
{
    if (next_free == free_end && row_count < MOST_ROWS) {
        next_free = spool_allocate_published(ROWS_PER_CHUNK * sizeof wanted, 0, CHUNK_LINE_SAMPLES);
        free_end = next_free ? next_free + ROWS_PER_CHUNK : NULL;
    }
    if (next_free == free_end ||
        !map_put(&rows, key_of(&wanted), earlier_samples << 32 | spool_offset(next_free)))
        return NULL;
    uint32_t place = wanted.place;
    wanted.place = 0;
    *next_free = wanted;
    next_free->place = place;
    row_count++;
    return next_free++;
}

/* A hot line goes on in ever longer rows, which tell roughly when its time was spent. */
static struct spool_line_sample *row_for(struct spool_line_sample wanted)
{
    uint64_t known = map_get(&rows, key_of(&wanted));
    if (!known && row_count >= MOST_DETAILED_ROWS) {
        wanted.node = wanted.native = 0;
        known = map_get(&rows, key_of(&wanted));
    }
    if (!known)
        return add_row(wanted, 0);
    struct spool_line_sample *row = spool_at((uint32_t)known);
    uint64_t earlier = known >> 32;
    uint64_t samples = (uint64_t)row->samples;
    bool is_full =
        samples >= SHORTEST_ROW && samples >= earlier / 3 && row_count < MOST_DETAILED_ROWS / 2;
    if (!is_full)
        return row;
    struct spool_line_sample *next = add_row(wanted, earlier + samples);
    if (!next)
        return row;
    return next;
}

void line_samples_charge(const struct sampled_thread *thread, enum sample_state state,
                         int64_t end_ticks, int64_t ticks)
{
    const struct capture *capture = thread->capture;
    const struct track *track = thread->track;
    const struct python_frame *frames = capture->python.frames;
    struct spool_line_sample *charged[PYTHON_STACK_FRAMES];
    bool is_running = sample_state_is_running(state);
    uint16_t own_state = state;
    if (state == SAMPLE_IN_KERNEL && capture->may_have_faulted)
        own_state |= SPOOL_SAMPLE_IN_FAULT;
    if (capture->holds_gil && state != SAMPLE_AWAITING_GIL)
        own_state |= SPOOL_SAMPLE_HOLDS_GIL;
    size_t count = 0;
    for (size_t i = 0; i < capture->python.count && ticks > 0; i++) {
        if (!frames[i].is_own || !(frames[i].place >> SPOOL_FUNCTION_BITS))
            continue;
        bool recurses = false;
        for (size_t inner = 0; inner < count && !recurses; inner++)
            recurses = charged[inner]->place == frames[i].place;
        if (recurses)
            continue;
        uintptr_t address = capture->native.registers.values[REGISTER_COUNTER];
        struct spool_line_sample wanted = {
            .place = frames[i].place, .state = SAMPLE_IN_CALLEE, .first_ticks = end_ticks - ticks};
        if (track)
            wanted.track = track->shared->root;
        /* Only the innermost line gets the details of what ran. */
        if (!count) {
            wanted.node = capture->call.node;
            wanted.state = own_state;
            if (is_running && address)
                wanted.native = native_at(address);
        }
        struct spool_line_sample *row = row_for(wanted);
        if (!row)
            return;
        struct origin origin = {row->node, row->place >> SPOOL_FUNCTION_BITS};
        if (!count) {
            memory_hooks.note_line(thread->thread_id, origin, is_running);
            time_series_note_node(thread->thread_id, row->node);
            time_series_charge_line(row, state, end_ticks, ticks);
        }
        if (!count && is_running && capture->probe_ticks > 0)
            time_series_note_probe(thread->thread_id, end_ticks, capture->probe_ticks);
        if (!count && is_running)
            line_samples_running = origin;
        row->samples++;
        row->ticks += ticks;
        row->last_ticks = end_ticks;
        if (capture->probe_ticks > 0) {
            row->probes++;
            row->probe_speeds += 1 / (float)capture->probe_ticks;
        }
        charged[count++] = row;
        if (state == SAMPLE_COMMUNICATING || state == SAMPLE_AWAITING_GIL)
            return;
    }
}
