#include "lib/record/tracks/call_tree.h"

#include "lib/process/guard.h"
#include "lib/record/interpreter.h"
#include "lib/record/names/functions.h"

#include <stdlib.h>
#include <sys/param.h>

enum { FIRST_FRAMES = 128, FIRST_SLOT_BITS = 10, NODES_PER_CHUNK = 64, RUNNING_STEP = 1024 };

/* The parents of folded nodes, which merge the paths past the limits. No offset equals them. */
enum { FOLDED_OUTERMOST = 1, FOLDED_RECURSIVE = 2 };

/* Each exit moves the regions still open above it, so unclosed ones must not pile up. */
enum { MOST_CONTINUED = 64 };

enum { SLOW_NS = 20000 }; /* of a call's own time */

struct interpreter interpreter;
atomic_bool call_tree_lacks_calls;
_Atomic uint8_t call_tree_slow_calls[SPOOL_MAX_FUNCTIONS];

static bool cover_in_running(struct track *track, uint32_t function)
{
    uint32_t old_count = track->running_count;
    uint32_t count = ((function & SPOOL_FUNCTION_MASK) / RUNNING_STEP + 1) * RUNNING_STEP;
    if (count <= old_count)
        return true;
    uint32_t *larger = realloc(track->running, count * sizeof *larger);
    if (!larger)
        return false;
    memset(larger + old_count, 0, (count - old_count) * sizeof *larger);
    track->running = larger;
    track->running_count = count;
    return true;
}

static uint32_t *probe(const struct track *track, uint32_t parent, uint32_t function)
{
    size_t i = call_tree_slot(track, parent, function);
    for (; track->slots[i]; i = (i + 1) & (call_tree_slot_count(track) - 1)) {
        const struct spool_node *node = spool_at(track->slots[i]);
        if (node->function == function && node->parent == parent)
            break;
    }
    return &track->slots[i];
}

uint32_t call_tree_find_known(const struct track *track, uint32_t parent, uint32_t function)
{
    uint32_t shift = __atomic_load_n(&track->slot_shift, __ATOMIC_ACQUIRE);
    const uint32_t *slots = __atomic_load_n(&track->slots, __ATOMIC_ACQUIRE);
    uint64_t mask = UINT64_MAX >> shift;
    uint64_t home = call_tree_hash(parent, function) >> shift;
    for (uint64_t step = 0; step <= mask; step++) {
        uint32_t offset = __atomic_load_n(&slots[(home + step) & mask], __ATOMIC_RELAXED);
        const struct spool_node *node = spool_at(offset);
        if (!offset || (node->function == function && node->parent == parent))
            return offset;
    }
    return 0;
}

static bool grow_slots(struct track *track)
{
    size_t old_count = call_tree_slot_count(track);
    uint32_t *old = track->slots;
    uint32_t *larger = calloc(2 * old_count, sizeof *larger);
    if (!larger)
        return false;
    track->slots = larger;
    atomic_thread_fence(memory_order_seq_cst);
    track->slot_shift--;
    for (size_t i = 0; i < old_count; i++) {
        const struct spool_node *node = spool_at(old[i]);
        if (old[i])
            *probe(track, node->parent, node->function) = old[i];
    }
    /* Once calls may begin unheard, the sampler may still be searching the old table. */
    if (!call_tree_lacks_calls)
        free(old);
    return true;
}

static struct spool_node *take_node(struct track *track)
{
    if (track->free_nodes == track->free_nodes_end) {
        struct spool_node *nodes =
            spool_allocate_published(NODES_PER_CHUNK * sizeof *nodes, track->number, CHUNK_NODES);
        if (!nodes)
            return NULL;
        track->free_nodes = nodes;
        track->free_nodes_end = nodes + NODES_PER_CHUNK;
    }
    return track->free_nodes++;
}

static void keep_callers_timed(const struct track *track, uint8_t reason)
{
    for (const struct spool_frame *frame = track->top;
         frame > track->frames && track->top - frame < PATH_BUDGET_DEPTH; frame--) {
        _Atomic uint8_t *slow_calls = &call_tree_slow_calls[frame->function & SPOOL_FUNCTION_MASK];
        if (*slow_calls < reason)
            atomic_store_explicit(slow_calls, reason, memory_order_relaxed);
    }
}

static uint32_t add_node(struct track *track, uint32_t parent, uint32_t function, uint32_t flags)
{
    GUARD_SCOPE();
    int64_t start_ticks = clock_ticks();
    bool has_slot =
        3 * (size_t)track->node_count < call_tree_slot_count(track) || grow_slots(track);
    if (!has_slot || !cover_in_running(track, function)) {
        spool_note(SHORTFALL_NO_MEMORY);
        return 0;
    }
    if (!functions_are_in_spool(function & SPOOL_FUNCTION_MASK))
        return 0;
    struct spool_node *node = take_node(track);
    if (!node)
        return 0;
    node->parent = parent;
    if (function == COUNTED_KEY(function) && !(flags & NODE_SAMPLED))
        flags |= NODE_COUNTED;
    node->flags = flags;
    atomic_thread_fence(memory_order_release);
    node->function = function;
    track->node_count++;
    enum function_kind kind = functions_kind(function & SPOOL_FUNCTION_MASK);
    if (kind == FUNCTION_REGION)
        keep_callers_timed(track, CALL_TREE_OPENS_REGIONS);
    else if (kind != FUNCTION_PYTHON)
        keep_callers_timed(track, CALL_TREE_STAYS_TIMED);
    spool_add_overhead(start_ticks);
    uint32_t offset = spool_offset(node);
    *probe(track, parent, function) = offset;
    return offset;
}

static bool move_frames(struct track *track, size_t capacity)
{
    struct spool_frame *frames =
        spool_allocate_published(capacity * sizeof *frames, track->number, CHUNK_REFERENCED);
    if (!frames)
        return false;
    uint32_t depth = 0;
    if (track->frames) {
        depth = call_tree_depth(track);
        memcpy(frames, track->frames, (depth + 1) * sizeof *frames);
    }
    track->frames = frames;
    track->top = frames + depth;
    track->last_frame = frames + capacity - 1;
    atomic_store_explicit(&track->shared->frames, spool_offset(frames), memory_order_release);
    return true;
}

static bool has_frame(struct track *track)
{
    size_t in_use = (size_t)call_tree_depth(track) + 1;
    return track->top != track->last_frame ||
           (in_use < CALL_TREE_MAX_DEPTH && move_frames(track, 2 * in_use));
}

/*
 * The hot path looks in one slot only, so this swaps the node into that slot. Probing still finds
 * the node that was there.
 */
static uint32_t move_to_first_slot(struct track *track, uint32_t *slot, uint32_t parent,
                                   uint32_t function)
{
    uint32_t *home = &track->slots[call_tree_slot(track, parent, function)];
    uint32_t node = *slot;
    *slot = *home;
    *home = node;
    return node;
}

static bool is_folded(uint32_t node)
{
    return ((const struct spool_node *)spool_at(node))->flags & NODE_FOLDED;
}

static uint32_t recursion_flag(const struct track *track, uint32_t function)
{
    return call_tree_is_running(track, function) ? NODE_RECURSIVE : 0;
}

/* Moves a call from its folded node to one under its caller's. Its function's totals stay. */
static bool unfold_call(struct track *track, struct spool_frame *frame, enum path_room room)
{
    struct spool_node *folded = spool_at(frame->node);
    uint32_t offset = *probe(track, frame[-1].node, folded->function);
    if (!offset && path_budget_take(room))
        offset = add_node(track, frame[-1].node, folded->function, folded->flags & NODE_RECURSIVE);
    if (!offset)
        return false;
    struct spool_node *node = spool_at(offset);
    int64_t calls = !(frame->function & FRAME_CONTINUED);
    /* Recursive calls share a folded node, so this may hold other calls' time, or lack its own. */
    int64_t own_ticks =
        folded->exclusive_ticks - track->shares[frame - track->frames].folded_earlier_ticks;
    int64_t until_ticks = track->shared->last_ticks;
    if (frame < track->top)
        until_ticks = frame[1].start_ticks;
    if (own_ticks < 0)
        own_ticks = 0;
    else
        own_ticks = MIN(own_ticks, until_ticks - frame->start_ticks);
    folded->calls -= calls;
    node->calls += calls;
    folded->exclusive_ticks -= own_ticks;
    node->exclusive_ticks += own_ticks;
    frame->node = offset;
    return true;
}

/* Gives whole paths to the folded calls up to `last`. Folded calls lie above all others. */
static bool unfold(struct track *track, struct spool_frame *last, enum path_room room)
{
    struct spool_frame *frame = last;
    while (is_folded(frame->node))
        frame--;
    while (++frame <= last)
        if (!track->shares || !unfold_call(track, frame, room))
            return false;
    return true;
}

void call_tree_unfold_ended(struct track *track, int64_t end_ticks)
{
    struct spool_frame *frame = track->top + 1;
    struct spool_node *folded = spool_at(frame->node);
    int64_t ticks = end_ticks - frame->start_ticks;
    int64_t comm_ticks = track->shared->comm_ticks - frame->start_comm_ticks;
    if (!is_folded(frame->node) || path_budget_judge_ended(track, frame, ticks) == PATH_FOLDS ||
        !unfold(track, frame, PATH_MATTERS))
        return;
    struct spool_node *node = spool_at(frame->node);
    folded->inclusive_ticks -= ticks;
    node->inclusive_ticks += ticks;
    folded->comm_ticks -= comm_ticks;
    node->comm_ticks += comm_ticks;
}

/* Recursive calls are kept apart, so that inclusive totals stay exact. */
static uint32_t folded_node(struct track *track, uint32_t function, uint32_t recursive)
{
    uint32_t parent = recursive ? FOLDED_RECURSIVE : FOLDED_OUTERMOST;
    uint32_t node = *probe(track, parent, function);
    if (node)
        return node;
    return add_node(track, parent, function, NODE_FOLDED | recursive);
}

uint32_t call_tree_find_counted(struct track *track, uint32_t parent, uint32_t key, bool recurses)
{
    uint32_t recursive = recurses ? NODE_RECURSIVE : 0;
    if (is_folded(parent))
        return folded_node(track, key, recursive);
    uint32_t *slot = probe(track, parent, key);
    if (*slot)
        return move_to_first_slot(track, slot, parent, key);
    enum path_room room = path_budget_judge(track, key);
    /* The budget sees only the timed part of the path. */
    bool deserves_node = room == PATH_IS_NEW || (room == PATH_MATTERS && !track->counted_depth);
    if (deserves_node && path_budget_take(room))
        return add_node(track, parent, key, recursive);
    return folded_node(track, key, recursive);
}

static uint32_t find_folded_node(struct track *track, uint32_t function)
{
    uint32_t node = folded_node(track, function, recursion_flag(track, function));
    uint32_t depth = call_tree_depth(track);
    if (node && track->shares && depth < PATH_BUDGET_DEPTH)
        track->shares[depth + 1].folded_earlier_ticks =
            ((struct spool_node *)spool_at(node))->exclusive_ticks;
    return node;
}

static uint32_t find_node(struct track *track, uint32_t function)
{
    uint32_t parent = track->top->node;
    if (!is_folded(parent)) {
        uint32_t *slot = probe(track, parent, function);
        if (*slot)
            return move_to_first_slot(track, slot, parent, function);
    }
    enum path_room room = path_budget_judge(track, function);
    if (room == PATH_FOLDS)
        return find_folded_node(track, function);
    if (unfold(track, track->top, room)) {
        uint32_t node = *probe(track, track->top->node, function);
        if (node)
            return node;
        if (path_budget_take(room))
            return add_node(track, track->top->node, function, recursion_flag(track, function));
    }
    spool_note(SHORTFALL_PATHS_FOLDED);
    return find_folded_node(track, function);
}

uint32_t call_tree_descend(struct track *track, uint32_t parent, uint32_t function, uint32_t flags)
{
    uint32_t node = *probe(track, parent, function);
    if (node || is_folded(parent) || !path_budget_take(PATH_IS_NEW))
        return node;
    return add_node(track, parent, function, flags | recursion_flag(track, function));
}

static uint32_t prepare(struct track *track, uint32_t function)
{
    uint32_t node = 0;
    if (has_frame(track))
        node = find_node(track, function);
    if (!node)
        spool_note(SHORTFALL_CALLS_LOST);
    return node;
}

uint32_t call_tree_prepare(struct track *track, uint32_t function)
{
    uint32_t node = prepare(track, function);
    if (node)
        return node;
    call_tree_return(track);
    spool->lost_calls += track->shared->role != TRACK_SCRATCH;
    /* A lost call's messages go uncounted, so the messages that follow would be matched wrongly. */
    if (functions_communicates(function & SPOOL_FUNCTION_MASK))
        spool_note(SHORTFALL_ORDER_LOST);
    return 0;
}

bool call_tree_enter_from_python(struct track *track, uint32_t function, const void *key,
                                 uint32_t flags)
{
    uint32_t node = 0;
    if (track->top != track->last_frame)
        node = interpreter.caller_node(track);
    if (node)
        node = call_tree_descend(track, node, function, 0);
    if (!node)
        return call_tree_enter_as(track, function, key, flags);
    int64_t now_ticks = clock_ticks();
    call_tree_charge(track, spool_at(track->top->node), now_ticks);
    call_tree_push_at(track, node, function, key, flags, now_ticks);
    return true;
}

uint32_t call_tree_add_ended(struct track *track, uint32_t function, int64_t start_ticks,
                             int64_t end_ticks)
{
    if (UNLIKELY(call_tree_may_have_untimed(track)))
        interpreter.raise_counted(track, function, start_ticks);
    uint32_t caller = 0;
    if (UNLIKELY(interpreter.caller_node))
        caller = interpreter.caller_node(track);
    uint32_t offset;
    if (caller)
        offset = call_tree_descend(track, caller, function, 0);
    else
        offset = call_tree_lookup(track, function);
    if (UNLIKELY(!offset)) {
        offset = call_tree_prepare(track, function);
        if (!offset)
            return 0;
    }
    struct spool_node *node = spool_at(offset);
    call_tree_charge_time(track->shared, spool_at(track->top->node), start_ticks);
    call_tree_charge_time(track->shared, node, end_ticks);
    node->inclusive_ticks += end_ticks - start_ticks;
    node->calls++;
    return offset;
}

bool call_tree_open_track(struct track *track)
{
    struct spool_node *root = take_node(track);
    if (!root || !move_frames(track, FIRST_FRAMES))
        return false;
    track->top->node = track->shared->root = spool_offset(root);
    track->long_ticks = INT64_MAX;
    track->slow_ticks = clock_ticks_in(SLOW_NS);
    track->slot_shift = 64 - FIRST_SLOT_BITS;
    track->slots = calloc(call_tree_slot_count(track), sizeof *track->slots);
    return track->slots;
}

static void end_down_to(struct track *track, const struct spool_frame *last, int64_t end_ticks)
{
    if (track->counted_depth || track->counted_seen)
        interpreter.end_counted(track, 0);
    while (track->top >= last) {
        const struct spool_frame *frame = call_tree_pop(track, end_ticks);
        if ((frame->function & FRAME_LISTED) || end_ticks - frame->start_ticks >= track->min_ticks)
            call_tree_list(track, frame, end_ticks);
    }
}

void call_tree_unwind(struct track *track, uint32_t depth)
{
    end_down_to(track, track->frames + depth + 1, clock_ticks());
}

void call_tree_clear(struct track *track, int64_t end_ticks)
{
    end_down_to(track, track->frames + 1, MAX(end_ticks, track->shared->last_ticks));
}

struct spool_frame *call_tree_find(const struct track *track, uint32_t function)
{
    if (!call_tree_is_running(track, function))
        return NULL;
    struct spool_frame *frame = track->top;
    while ((frame->function & SPOOL_FUNCTION_MASK) != function)
        frame--;
    return frame;
}

bool call_tree_continue(struct track *track, uint32_t function, const void *key, uint32_t flags,
                        int64_t since_ticks)
{
    uint32_t node = prepare(track, function);
    return node && call_tree_continue_node(track, node, key, flags, since_ticks);
}

bool call_tree_continue_node(struct track *track, uint32_t node, const void *key, uint32_t flags,
                             int64_t since_ticks)
{
    if (!has_frame(track))
        return false;
    uint32_t function = ((const struct spool_node *)spool_at(node))->function & SPOOL_FUNCTION_MASK;
    if (track->shares && call_tree_depth(track) < PATH_BUDGET_DEPTH)
        track->shares[call_tree_depth(track) + 1].folded_earlier_ticks =
            ((struct spool_node *)spool_at(node))->exclusive_ticks;
    track->running[function]++;
    track->top[1] = (struct spool_frame){.start_ticks = since_ticks,
                                         .start_comm_ticks = track->shared->comm_ticks,
                                         .key = (uintptr_t)key,
                                         .node = node,
                                         .function = function | flags | FRAME_CONTINUED};
    call_tree_charge(track, spool_at(track->top->node), since_ticks);
    call_tree_set_top(track, track->top + 1);
    return true;
}

/* Each frame is read before the one that continues it, further down, can overwrite it. */
static void end_and_continue(struct track *track, struct spool_frame *frame, bool keeps_all)
{
    int64_t now_ticks = clock_ticks();
    const struct spool_frame *top = track->top;
    end_down_to(track, frame, now_ticks);
    while (++frame <= top)
        if (keeps_all ||
            ((frame->function & FRAME_OUTLIVES_CALLER) && top - frame < MOST_CONTINUED))
            call_tree_continue(track, ((struct spool_node *)spool_at(frame->node))->function,
                               (const void *)(uintptr_t)frame->key,
                               frame->function & ~(uint32_t)SPOOL_FUNCTION_MASK, now_ticks);
    call_tree_return(track);
}

void call_tree_end(struct track *track, struct spool_frame *frame)
{
    if (frame)
        end_and_continue(track, frame, false);
}

void call_tree_remove(struct track *track, struct spool_frame *frame)
{
    end_and_continue(track, frame, true);
}

void call_tree_mark_startup(struct track *track, int64_t now_ticks)
{
    for (size_t i = 0; i < call_tree_slot_count(track); i++) {
        struct spool_node *node = spool_at(track->slots[i]);
        if (track->slots[i])
            node->startup_ticks = node->inclusive_ticks - node->comm_ticks;
    }
    for (size_t i = 0; i < call_tree_slot_count(track); i++) {
        if (!track->slots[i])
            continue;
        struct spool_node *node = spool_at(track->slots[i]);
        /* A node of counted calls keeps its sampled time in `bytes`. */
        int64_t ticks = node->bytes;
        while (ticks && (node->flags & (NODE_COUNTED | NODE_FOLDED)) == NODE_COUNTED) {
            node->startup_ticks += ticks;
            node = spool_at(node->parent);
        }
    }
    for (const struct spool_frame *frame = track->top; frame != track->frames; frame--) {
        struct spool_node *node = spool_at(frame->node);
        node->startup_ticks +=
            now_ticks - frame->start_ticks - (track->shared->comm_ticks - frame->start_comm_ticks);
    }
}
