#include "sources/sampler/sample_tree.h"

#include "lib/process/own_stack.h"
#include "lib/record/names/functions.h"
#include "lib/record/tracks/timeline.h"
#include "lib/record/tracks/tracks.h"
#include "sources/sampler/capture.h"
#include "sources/sampler/jit_symbols.h"
#include "sources/sampler/libraries.h"

enum { MOST_PATHS = 200000, PATHS_PER_CHUNK = 128, MOST_CACHED_ADDRESSES = 1 << 16 };
/* These flags stand beside a place, in the cache. */
#define ADDRESS_KNOWN (UINT64_C(1) << 32)
#define ADDRESS_IN_LIBC (UINT64_C(2) << 32)

static struct track *track;
static struct map paths;
static struct map addresses;
static struct spool_sample *next_free;
static struct spool_sample *free_end;
static uint32_t blocked_function;
static uint32_t unsampled_function;

bool sample_tree_start(void)
{
    map_free(&paths);
    map_free(&addresses);
    next_free = free_end = NULL;
    blocked_function = functions_intern(FUNCTION_NATIVE, BLOCKED_NAME, "", 0, "");
    unsampled_function = functions_intern(FUNCTION_NATIVE, UNSAMPLED_NAME, "", 0, "");
    track = tracks_take(TRACK_SAMPLER);
    return track != NULL;
}

void sample_tree_forget_addresses(void)
{
    map_free(&addresses);
}

static uint32_t path_for(uint64_t key, struct spool_sample sample)
{
    uint32_t offset = (uint32_t)map_get(&paths, key);
    if (offset)
        return offset;
    if (next_free == free_end && paths.count < MOST_PATHS &&
        (next_free =
             spool_allocate_published(PATHS_PER_CHUNK * sizeof *next_free, 0, CHUNK_SAMPLES)))
        free_end = next_free + PATHS_PER_CHUNK;
    if (!next_free || next_free == free_end || !map_put(&paths, key, spool_offset(next_free))) {
        free_end = next_free;
        spool_note(SHORTFALL_SAMPLES_MERGED);
        return 0;
    }
    int32_t thread_id = sample.thread_id;
    sample.thread_id = 0;
    *next_free = sample;
    atomic_thread_fence(memory_order_release);
    next_free->thread_id = thread_id;
    return spool_offset(next_free++);
}

static uint32_t root_for(const struct sampled_thread *thread, uint32_t node)
{
    struct spool_sample root = {.function = 0,
                                .parent = node,
                                .thread_id = thread->thread_id,
                                .thread_slot = node ? 0 : (uint16_t)(thread - sampled_threads),
                                .before_init = !spool->init_ticks};
    return path_for(UINT64_C(1) << 63 | (uint64_t)node << 32 | (uint64_t)root.thread_slot << 1 |
                        root.before_init,
                    root);
}

/* A path that is being followed. Past the limit, it ends at the last frame that it has. */
struct descent {
    uint32_t path;
    bool stuck;
    bool at_top;
};

static void descend(struct descent *descent, uint32_t place)
{
    if (!place || descent->stuck)
        return;
    uint32_t child =
        path_for((uint64_t)descent->path << 32 | place,
                 (struct spool_sample){.function = place, .parent = descent->path, .thread_id = 1});
    *descent = (struct descent){child ? child : descent->path, !child, false};
}

static uint64_t describe_address(uintptr_t address)
{
    struct library *library = libraries_find(address);
    if (!library)
        return jit_symbols_intern(address);
    uint32_t function = libraries_intern_function(library, address);
    if (library->hidden)
        return function;
    uint32_t place = functions_intern_native(
        &(struct spool_function){.line = 0,
                                 .kind = FUNCTION_ADDRESS,
                                 .library = library->id,
                                 .address = (int64_t)(address - library->bias)},
        "", "", "");
    uint64_t description = function | place << SPOOL_FUNCTION_BITS;
    if (library->is_libc)
        description |= ADDRESS_IN_LIBC;
    return description;
}

/* The frames that start a process or a thread say nothing. */
static void descend_native(struct descent *descent, const struct native_stack *stack, size_t i)
{
    uintptr_t address = stack->frames[i].address;
    uint64_t known = map_get(&addresses, address);
    if (!known) {
        known = describe_address(address) | ADDRESS_KNOWN;
        map_put_in_cache(&addresses, address, known, MOST_CACHED_ADDRESSES);
    }
    bool starts = stack->rooted && descent->at_top && i > 0 &&
                  (i == stack->count - 1 || (known & ADDRESS_IN_LIBC));
    if (address && !starts)
        descend(descent, (uint32_t)known);
}

static size_t frame_bytes(const struct native_stack *stack, size_t i)
{
    if (i + 1 >= stack->count)
        return 1;
    return stack->frames[i + 1].stack - stack->frames[i].stack;
}

/* The compiler moves rare paths out of the function, but they keep its frame. */
static size_t list_evaluators(const struct native_stack *stack, size_t usual_bytes, size_t *found)
{
    size_t count = 0;
    for (size_t i = 0; i < stack->count; i++) {
        uintptr_t address = stack->frames[i].address;
        if ((address >= interpreter.evaluator && address < interpreter.evaluator_end) ||
            (frame_bytes(stack, i) == usual_bytes &&
             libraries_find(address) == libraries_find(interpreter.evaluator)))
            found[count++] = i;
    }
    return count;
}

/* Before 3.11 each Python frame has a call of the evaluator to itself, and no link to it. */
static void place_by_evaluators(struct python_stack *python, const struct native_stack *stack)
{
    static size_t found[NATIVE_STACK_FRAMES];
    size_t count = list_evaluators(stack, SIZE_MAX, found);
    if (count && count < python->count && stack->rooted)
        count = list_evaluators(stack, frame_bytes(stack, found[count - 1]), found);
    /* The innermost call may not have its frame yet, or any more. */
    size_t skipped = 0;
    if (stack->rooted && count > python->count)
        skipped = count - python->count;
    for (size_t i = 0; i < python->count; i++)
        python->frames[i].c_address =
            skipped + i < count ? stack->frames[found[skipped + i]].stack : UINTPTR_MAX;
}

uint32_t sample_tree_find(struct sampled_thread *thread, bool blocked)
{
    struct native_stack *native = &thread->capture->unwound;
    struct python_stack *python = &thread->capture->python;
    unwinder_follow(&thread->capture->native, native);
    /* Our own work is hidden, with all that it calls. */
    if (own_stack_holds(thread->capture->native.registers.values[REGISTER_STACK])) {
        native->count = 0;
        native->rooted = true;
    }
    thread->cut = !native->rooted;
    if (python->count && !python->frames[0].c_address)
        place_by_evaluators(python, native);
    struct descent descent = {root_for(thread, thread->capture->call.node), .at_top = true};
    if (!descent.path)
        return 0;
    size_t left = native->count;
    for (size_t p = python->count; p-- > 0;) {
        while (left && native->frames[left - 1].stack + frame_bytes(native, left - 1) >
                           python->frames[p].c_address)
            descend_native(&descent, native, --left);
        descend(&descent, python->frames[p].place);
    }
    /* The path goes beneath the kernel's own node, so the frames that led there are left out. */
    while (left && python->count && (thread->capture->call.function & FRAME_SPAN) &&
           native->frames[left - 1].stack > thread->capture->call.key)
        left--;
    while (left)
        descend_native(&descent, native, --left);
    if (blocked)
        descend(&descent, blocked_function);
    return descent.path;
}

uint32_t sample_tree_find_python_only(const struct sampled_thread *thread)
{
    const struct python_stack *python = &thread->capture->python;
    struct descent descent = {root_for(thread, thread->capture->call.node)};
    if (!descent.path)
        return 0;
    for (size_t p = python->count; p-- > 0;)
        descend(&descent, python->frames[p].place);
    descend(&descent, unsampled_function);
    return descent.path;
}

uint32_t sample_tree_find_unsampled(const struct sampled_thread *thread)
{
    struct descent descent = {root_for(thread, thread->track ? thread->track->shared->root : 0)};
    if (descent.path)
        descend(&descent, unsampled_function);
    return descent.path;
}

void sample_tree_charge(uint32_t path, int64_t end_ticks, int64_t ticks, bool counts, bool cut)
{
    if (!path || ticks <= 0)
        return;
    struct spool_sample *sample = spool_at(path);
    sample->ticks += ticks;
    sample->samples += counts;
    spool->samples += counts;
    spool->samples_cut += counts && cut;
    timeline_add_call(track, RECORD_CALL, path, end_ticks - ticks, end_ticks);
    track->shared->last_ticks = end_ticks;
}
