#include "lib/record/call_tree.h"

#include "lib/process/guard.h"
#include "lib/record/interpreter.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { FIRST_FRAMES = 128, FIRST_SLOT_BITS = 10, NODES_PER_CHUNK = 64 };

/* Folded nodes hang from these, which no offset can equal. */
enum { FOLDED_OUTERMOST = 1, FOLDED_RECURSIVE = 2 };

/* Each exit moves those that float above it, so regions that are never closed must not pile up. */
enum { MOST_FLOATING = 64 };

struct interpreter interpreter;

static _Atomic int32_t paths_left;

void call_tree_start(void)
{
    paths_left = CALL_TREE_MAX_PATHS;
}

static bool is_running(const struct lane *lane, uint32_t function)
{
    return lane->running[function & SPOOL_FUNCTION_MASK];
}

static size_t slot_count(const struct lane *lane)
{
    return (size_t)1 << (64 - lane->slot_shift);
}

static uint32_t *probe(const struct lane *lane, uint32_t parent, uint32_t function)
{
    size_t i = call_tree_slot(lane, parent, function);
    for (; lane->slots[i]; i = (i + 1) & (slot_count(lane) - 1)) {
        const struct spool_node *node = spool_at(lane->slots[i]);
        if (node->function == function && node->parent == parent)
            break;
    }
    return &lane->slots[i];
}

static bool grow_slots(struct lane *lane)
{
    size_t old_count = slot_count(lane);
    uint32_t *old = lane->slots, *larger = calloc(2 * old_count, sizeof *larger);
    if (!larger)
        return false;
    lane->slots = larger;
    lane->slot_shift--;
    for (size_t i = 0; i < old_count; i++) {
        const struct spool_node *node = spool_at(old[i]);
        if (old[i])
            *probe(lane, node->parent, node->function) = old[i];
    }
    free(old);
    return true;
}

static struct spool_node *take_node(struct lane *lane)
{
    if (lane->spare_nodes == lane->spare_nodes_end) {
        struct spool_node *nodes =
            spool_allocate_published(NODES_PER_CHUNK * sizeof *nodes, lane->number, CHUNK_NODES);
        if (!nodes)
            return NULL;
        lane->spare_nodes = nodes;
        lane->spare_nodes_end = nodes + NODES_PER_CHUNK;
    }
    return lane->spare_nodes++;
}

static uint32_t add_node(struct lane *lane, uint32_t parent, uint32_t function, uint32_t flags)
{
    GUARD_SCOPE();
    bool has_slot = 3 * (size_t)lane->node_count < slot_count(lane) || grow_slots(lane);
    struct spool_node *node = has_slot ? take_node(lane) : NULL;
    if (!node)
        return 0;
    node->parent = parent;
    node->flags = flags | (is_running(lane, function) ? NODE_RECURSIVE : 0);
    atomic_thread_fence(memory_order_release);
    node->function = function;
    lane->node_count++;
    return *probe(lane, parent, function) = spool_offset(node);
}

static bool move_frames(struct lane *lane, size_t capacity)
{
    struct spool_frame *frames =
        spool_allocate_published(capacity * sizeof *frames, lane->number, CHUNK_REFERENCED);
    if (!frames)
        return false;
    uint32_t depth = 0;
    if (lane->frames) {
        depth = call_tree_depth(lane);
        memcpy(frames, lane->frames, (depth + 1) * sizeof *frames);
    }
    lane->frames = frames;
    lane->top = frames + depth;
    lane->last_frame = frames + capacity - 1;
    atomic_store_explicit(&lane->shared->frames, spool_offset(frames), memory_order_release);
    return true;
}

static bool has_frame(struct lane *lane)
{
    size_t in_use = (size_t)call_tree_depth(lane) + 1;
    return lane->top != lane->last_frame ||
           (in_use < CALL_TREE_MAX_DEPTH && move_frames(lane, 2 * in_use));
}

/* The hot path looks in one slot only. The path that had it moves further along its own probe. */
static uint32_t bring_home(struct lane *lane, uint32_t *slot, uint32_t parent, uint32_t function)
{
    uint32_t *home = &lane->slots[call_tree_slot(lane, parent, function)], node = *slot;
    *slot = *home;
    return *home = node;
}

static uint32_t find_node(struct lane *lane, uint32_t function)
{
    uint32_t parent = lane->top->node;
    const struct spool_node *caller = spool_at(parent);
    if (!(caller->flags & NODE_FOLDED)) {
        uint32_t *slot = probe(lane, parent, function);
        if (*slot)
            return bring_home(lane, slot, parent, function);
        if (call_tree_depth(lane) < CALL_TREE_MAX_PATH_DEPTH && paths_left > 0) {
            paths_left--;
            return add_node(lane, parent, function, 0);
        }
        spool_note(SHORTFALL_PATHS_FOLDED);
    }
    /* Recursive calls are kept apart, so that inclusive totals stay exact. */
    parent = is_running(lane, function) ? FOLDED_RECURSIVE : FOLDED_OUTERMOST;
    uint32_t folded = *probe(lane, parent, function);
    return folded ? folded : add_node(lane, parent, function, NODE_FOLDED);
}

uint32_t call_tree_descend(struct lane *lane, uint32_t parent, uint32_t function, uint32_t flags)
{
    uint32_t node = *probe(lane, parent, function);
    if (node || paths_left <= 0 || (((struct spool_node *)spool_at(parent))->flags & NODE_FOLDED))
        return node;
    paths_left--;
    return add_node(lane, parent, function, flags);
}

uint32_t call_tree_prepare(struct lane *lane, uint32_t function)
{
    uint32_t node = has_frame(lane) ? find_node(lane, function) : 0;
    if (!node)
        spool_note(SHORTFALL_CALLS_LOST);
    return node;
}

bool call_tree_enter_from_python(struct lane *lane, uint32_t function, const void *key,
                                 uint32_t flags)
{
    uint32_t node = lane->top != lane->last_frame ? interpreter.caller_node(lane) : 0;
    if (!node || !(node = call_tree_descend(lane, node, function, 0)))
        return call_tree_enter_as(lane, function, key, flags);
    int64_t now_ticks = clock_ticks();
    call_tree_charge(lane, spool_at(lane->top->node), now_ticks);
    call_tree_push_at(lane, node, function, key, flags, now_ticks);
    return true;
}

bool call_tree_open_lane(struct lane *lane)
{
    struct spool_node *root = take_node(lane);
    if (!root || !move_frames(lane, FIRST_FRAMES))
        return false;
    lane->top->node = lane->shared->root = spool_offset(root);
    lane->slot_shift = 64 - FIRST_SLOT_BITS;
    lane->slots = calloc(slot_count(lane), sizeof *lane->slots);
    if (!lane->slots)
        return false;
    /* Mapped, so that only the pages in use take memory. */
    lane->running = mmap(NULL, SPOOL_MAX_FUNCTIONS * sizeof *lane->running, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (lane->running == MAP_FAILED)
        free(lane->slots);
    return lane->running != MAP_FAILED;
}

static void end_down_to(struct lane *lane, const struct spool_frame *last, int64_t end_ticks)
{
    while (lane->top >= last) {
        const struct spool_frame *frame = call_tree_pop(lane, end_ticks);
        if ((frame->function & FRAME_LISTED) || end_ticks - frame->start_ticks >= lane->min_ticks)
            call_tree_list(lane, frame, end_ticks);
    }
}

void call_tree_unwind(struct lane *lane, uint32_t depth)
{
    end_down_to(lane, lane->frames + depth + 1, clock_ticks());
}

void call_tree_clear(struct lane *lane, int64_t end_ticks)
{
    end_down_to(lane, lane->frames + 1,
                end_ticks > lane->shared->last_ticks ? end_ticks : lane->shared->last_ticks);
}

struct spool_frame *call_tree_find(const struct lane *lane, uint32_t function)
{
    if (!is_running(lane, function))
        return NULL;
    struct spool_frame *frame = lane->top;
    while ((frame->function & SPOOL_FUNCTION_MASK) != function)
        frame--;
    return frame;
}

bool call_tree_continue(struct lane *lane, uint32_t function, const void *key, uint32_t flags,
                        int64_t since_ticks)
{
    uint32_t node = call_tree_prepare(lane, function);
    if (!node)
        return false;
    function &= SPOOL_FUNCTION_MASK;
    lane->running[function]++;
    lane->top[1] = (struct spool_frame){since_ticks, lane->shared->mpi_ticks, (uintptr_t)key, node,
                                        function | flags | FRAME_CONTINUED};
    call_tree_charge(lane, spool_at(lane->top->node), since_ticks);
    call_tree_set_top(lane, lane->top + 1);
    return true;
}

/* Each frame is read before the one that continues it, further down, can overwrite it. */
static void cut_out(struct lane *lane, struct spool_frame *frame, bool keeps_all)
{
    int64_t now_ticks = clock_ticks();
    const struct spool_frame *top = lane->top;
    end_down_to(lane, frame, now_ticks);
    while (++frame <= top)
        if (keeps_all || ((frame->function & FRAME_FLOATING) && top - frame < MOST_FLOATING))
            call_tree_continue(lane, ((struct spool_node *)spool_at(frame->node))->function,
                               (const void *)(uintptr_t)frame->key,
                               frame->function & ~(uint32_t)SPOOL_FUNCTION_MASK, now_ticks);
}

void call_tree_end(struct lane *lane, struct spool_frame *frame)
{
    if (frame)
        cut_out(lane, frame, false);
}

void call_tree_remove(struct lane *lane, struct spool_frame *frame)
{
    cut_out(lane, frame, true);
}

void call_tree_mark_startup(struct lane *lane, int64_t now_ticks)
{
    for (size_t i = 0; i < slot_count(lane); i++) {
        struct spool_node *node = spool_at(lane->slots[i]);
        if (lane->slots[i])
            node->startup_ticks = node->inclusive_ticks - node->mpi_ticks;
    }
    for (const struct spool_frame *frame = lane->top; frame != lane->frames; frame--) {
        struct spool_node *node = spool_at(frame->node);
        node->startup_ticks +=
            now_ticks - frame->start_ticks - (lane->shared->mpi_ticks - frame->start_mpi_ticks);
    }
}
