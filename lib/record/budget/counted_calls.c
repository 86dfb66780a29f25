#include "lib/record/budget/counted_calls.h"

#include "lib/record/budget/long_calls.h"

#include <sys/param.h>

enum { FIRST_CAPACITY = 32 };

/* A parking follows the parked calls in the array, in the place of one call. */
struct parking {
    uint64_t innermost_id;
    uint32_t count;
    uint32_t raised_count; /* how many frames stand for these calls on the timed stack */
    uint32_t timed_depth;  /* of the innermost of those frames */
};

_Static_assert(sizeof(struct parking) <= sizeof(struct counted_call), "it takes a call's place");

atomic_bool counted_calls_are_sampled;

/*
 * The array is in the spool and is never freed, since the sampler may still be reading the old one.
 */
bool counted_calls_make_room(struct track *track, uint32_t count)
{
    if (count <= track->counted_capacity)
        return true;
    uint32_t parked = track->counted_parked;
    uint32_t capacity = MAX(2 * (parked + count), FIRST_CAPACITY);
    if (parked + count >= CALL_TREE_MAX_DEPTH)
        return false;
    struct counted_call *calls =
        spool_allocate_published(capacity * sizeof *calls, track->number, CHUNK_REFERENCED);
    if (!calls)
        return false;
    if (track->counted)
        memcpy(calls, track->counted - parked, (parked + track->counted_depth) * sizeof *calls);
    track->counted = calls + parked;
    atomic_thread_fence(memory_order_release);
    track->counted_capacity = capacity - parked;
    return true;
}

static const struct spool_node *node_of(const struct counted_call *call)
{
    return spool_at(call->node);
}

static bool is_folded(const struct counted_call *call)
{
    return node_of(call)->flags & NODE_FOLDED;
}

/* The depth of the innermost call that is not recursive, among the first `count`; or 0. */
static uint32_t depth_of_primitive(const struct counted_call *calls, uint32_t count)
{
    if (count && (node_of(&calls[count - 1])->flags & NODE_RECURSIVE))
        return calls[count - 1].outer_depth;
    return count;
}

/*
 * The hot path sets no links. It never enters a folded call, so the links beneath a folded call are
 * whole, and there are at most PATH_BUDGET_DEPTH calls to link otherwise.
 */
static void link_calls(struct counted_call *calls, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        calls[i].outer_depth = depth_of_primitive(calls, i);
}

/* Only the part of a call since the latest timed one is listed. */
static void list_seen(struct track *track, uint32_t live)
{
    for (uint32_t depth = MIN(track->counted_seen, track->counted_depth); depth > live; depth--) {
        struct counted_call *call = &track->counted[depth - 1];
        int64_t start_ticks = MAX(call->first_seen_ticks, track->shared->last_ticks);
        int64_t end_ticks = call->last_seen_ticks;
        if (call->first_seen_ticks && end_ticks - start_ticks > MAX(track->min_ticks, 0))
            timeline_add_call(track, RECORD_CONTINUED, call->node, start_ticks, end_ticks);
    }
    track->counted_seen = MIN(track->counted_seen, live);
}

void counted_calls_end(struct track *track, uint32_t live)
{
    if (UNLIKELY(track->long_calls.count))
        long_calls_list(track, INT64_MAX);
    list_seen(track, live);
    track->counted_depth = live;
}

static bool is_running(const struct track *track, uint32_t key)
{
    const struct counted_call *calls = track->counted;
    uint32_t depth = depth_of_primitive(calls, track->counted_depth);
    while (depth && node_of(&calls[depth - 1])->function != key)
        depth = calls[depth - 1].outer_depth;
    return depth || call_tree_is_running(track, key);
}

void counted_calls_enter(struct track *track, uint32_t live, uint32_t key, uint64_t id)
{
    counted_calls_end(track, live);
    if (live && !is_folded(&track->counted[live - 1]))
        link_calls(track->counted, live);
    uint32_t node = 0;
    if (counted_calls_make_room(track, live + 1))
        node = call_tree_find_counted(track, counted_calls_node(track, live), key,
                                      is_running(track, key));
    if (node) {
        counted_calls_push(track, live, node, id);
        track->counted[live].outer_depth = depth_of_primitive(track->counted, live);
    } else {
        spool->lost_calls++;
        spool_note(SHORTFALL_CALLS_LOST);
    }
}

uint32_t counted_calls_continue(struct track *track, uint32_t live, uint32_t count)
{
    track->counted_depth = live;
    for (; live < count; live++) {
        uint32_t key = COUNTED_KEY(track->counted[live].function);
        uint64_t id = track->counted[live].id;
        if (!counted_calls_try_enter(track, live, key, id))
            counted_calls_enter(track, live, key, id);
        if (track->counted_depth == live)
            break;
        ((struct spool_node *)spool_at(track->counted[live].node))->calls--;
    }
    return live;
}

static struct parking latest_parking(const struct track *track)
{
    struct parking parking = {0};
    if (track->counted_parked)
        memcpy(&parking, track->counted - 1, sizeof parking);
    return parking;
}

static void park(struct track *track, struct parking parking)
{
    memcpy(&track->counted[parking.count], &parking, sizeof parking);
    track->counted_capacity -= parking.count + 1;
    track->counted_parked += parking.count + 1;
    track->counted += parking.count + 1;
}

static void unpark(struct track *track)
{
    uint32_t places = latest_parking(track).count + 1;
    track->counted -= places;
    track->counted_parked -= places;
    track->counted_capacity += places;
}

/* A pause or a switch of stacks ends raised calls without lowering them. */
static void drop_ended_parkings(struct track *track)
{
    const struct counted_call *calls = track->counted;
    while (latest_parking(track).timed_depth > call_tree_depth(track))
        unpark(track);
    if (track->counted != calls)
        memmove(track->counted, calls, track->counted_depth * sizeof *calls);
}

static bool raise_call(struct track *track, const struct counted_call *call, int64_t since_ticks)
{
    return call_tree_continue_node(track, call->node, (const void *)(uintptr_t)call->id,
                                   FRAME_COUNTED, since_ticks);
}

static bool raise_first(struct track *track, uint32_t count, int64_t since_ticks)
{
    for (uint32_t i = 0; i < count; i++)
        if (!raise_call(track, &track->counted[i], since_ticks))
            return false;
    return true;
}

/*
 * Raises what keeps each function's totals exact: its outermost call, with that call's path if it
 * has one, and the innermost call of all.
 */
static bool raise_outline(struct track *track, uint32_t live, int64_t since_ticks)
{
    struct counted_call *calls = track->counted;
    uint32_t first_folded = live;
    uint32_t depth = calls[live - 1].outer_depth;
    calls[live - 1].inner_depth = 0;
    while (depth && is_folded(&calls[depth - 1])) {
        calls[depth - 1].inner_depth = first_folded;
        first_folded = depth;
        depth = calls[depth - 1].outer_depth;
    }
    if (!raise_first(track, depth, since_ticks))
        return false;
    for (depth = first_folded; depth; depth = calls[depth - 1].inner_depth)
        if (!raise_call(track, &calls[depth - 1], since_ticks))
            return false;
    return true;
}

void counted_calls_raise(struct track *track, uint32_t live, int64_t since_ticks)
{
    counted_calls_end(track, live);
    drop_ended_parkings(track);
    /* The sampler may go on to read a stack's worth of calls from where the parked ones end. */
    bool parks = live > PATH_BUDGET_DEPTH && is_folded(&track->counted[live - 1]) &&
                 counted_calls_make_room(track, live + 1 + PYTHON_STACK_FRAMES);
    counted_calls_end(track, 0);
    if (live && !since_ticks)
        since_ticks = clock_ticks();
    uint32_t outer_depth = call_tree_depth(track);
    if (!parks)
        raise_first(track, live, since_ticks);
    else if (raise_outline(track, live, since_ticks))
        park(track, (struct parking){.innermost_id = track->counted[live - 1].id,
                                     .count = live,
                                     .raised_count = call_tree_depth(track) - outer_depth,
                                     .timed_depth = call_tree_depth(track)});
}

void counted_calls_lower(struct track *track)
{
    uint32_t count = 0;
    uint64_t innermost_id = track->top->key;
    int64_t now_ticks = track->shared->last_ticks;
    while (track->top->function & FRAME_COUNTED) {
        const struct spool_frame *frame = call_tree_pop(track, now_ticks);
        if (now_ticks - frame->start_ticks >= track->min_ticks)
            call_tree_list(track, frame, now_ticks);
        count++;
    }
    while (latest_parking(track).timed_depth > call_tree_depth(track)) {
        struct parking parking = latest_parking(track);
        unpark(track);
        if (parking.innermost_id == innermost_id && parking.raised_count == count) {
            track->counted_depth = parking.count;
            return;
        }
    }
    if (!counted_calls_make_room(track, count))
        return;
    for (uint32_t i = 0; i < count; i++)
        track->counted[i] =
            (struct counted_call){.id = track->top[i + 1].key, .node = track->top[i + 1].node};
    if (count && is_folded(&track->counted[count - 1]))
        link_calls(track->counted, count);
    track->counted_depth = count;
}

uint32_t counted_calls_find(const struct track *track, const struct python_stack *stack)
{
    uint32_t depth = track->counted_depth;
    uint32_t live = 0;
    atomic_thread_fence(memory_order_acquire);
    const struct counted_call *calls = track->counted;
    for (size_t i = stack->count; i-- > 0 && live < depth;)
        live += calls[live].id == counted_calls_id(stack->frames[i].address, stack->frames[i].code);
    return live;
}

uint32_t counted_calls_note_seen(struct track *track, uint32_t live, int64_t ticks)
{
    uint32_t node = 0;
    for (struct counted_call *call = track->counted; call < track->counted + live; call++) {
        call->last_seen_ticks = ticks;
        if (!call->first_seen_ticks)
            call->first_seen_ticks = ticks;
        if (!is_folded(call))
            node = call->node;
    }
    track->counted_seen = MAX(track->counted_seen, live);
    return node;
}
