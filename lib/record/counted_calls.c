#include "lib/record/counted_calls.h"

#include <sys/param.h>

enum { FIRST_CAPACITY = 32 };

atomic_bool counted_calls_are_sampled;

/* In the spool, since the sampler may still be reading the old array. */
static bool make_room(struct track *track, uint32_t count)
{
    if (count <= track->counted_capacity)
        return true;
    uint32_t capacity = MAX(2 * count, FIRST_CAPACITY);
    struct counted_call *calls =
        count < CALL_TREE_MAX_DEPTH
            ? spool_allocate_published(capacity * sizeof *calls, track->number, CHUNK_REFERENCED)
            : NULL;
    if (!calls)
        return false;
    if (track->counted)
        memcpy(calls, track->counted, track->counted_depth * sizeof *calls);
    track->counted = calls;
    atomic_thread_fence(memory_order_release);
    track->counted_capacity = capacity;
    return true;
}

static const struct spool_node *node_of(const struct counted_call *call)
{
    return spool_at(call->node);
}

/* Only the part of a call since the latest timed one is listed. */
static void list_seen(struct track *track, uint32_t live)
{
    for (uint32_t depth = MIN(track->counted_seen, track->counted_depth); depth > live; depth--) {
        struct counted_call *call = &track->counted[depth - 1];
        int64_t start_ticks = MAX(call->first_seen_ticks, track->shared->last_ticks),
                end_ticks = call->last_seen_ticks;
        if (call->first_seen_ticks && end_ticks - start_ticks > MAX(track->min_ticks, 0))
            timeline_add_call(track, RECORD_CONTINUED, call->node, start_ticks, end_ticks);
    }
    track->counted_seen = MIN(track->counted_seen, live);
}

void counted_calls_end(struct track *track, uint32_t live)
{
    list_seen(track, live);
    track->counted_depth = live;
}

void counted_calls_enter(struct track *track, uint32_t live, uint32_t key, uint64_t id)
{
    counted_calls_end(track, live);
    bool recurses = call_tree_is_running(track, key);
    for (uint32_t depth = live; depth > 0 && !recurses; depth--)
        recurses = node_of(&track->counted[depth - 1])->function == key;
    uint32_t node =
        make_room(track, live + 1)
            ? call_tree_find_counted(track, counted_calls_node(track, live), key, recurses)
            : 0;
    if (node) {
        counted_calls_push(track, live, node, id);
    } else {
        spool->lost_calls++;
        spool_note(SHORTFALL_CALLS_LOST);
    }
}

void counted_calls_raise(struct track *track, uint32_t live, int64_t since_ticks)
{
    counted_calls_end(track, 0);
    if (live && !since_ticks)
        since_ticks = clock_ticks();
    for (const struct counted_call *call = track->counted; live; call++, live--)
        if (!call_tree_continue_node(track, call->node, (const void *)(uintptr_t)call->id,
                                     FRAME_COUNTED, since_ticks))
            break;
}

void counted_calls_lower(struct track *track)
{
    uint32_t count = 0;
    int64_t now_ticks = track->shared->last_ticks;
    while (track->top->function & FRAME_COUNTED) {
        const struct spool_frame *frame = call_tree_pop(track, now_ticks);
        if (now_ticks - frame->start_ticks >= track->min_ticks)
            call_tree_list(track, frame, now_ticks);
        count++;
    }
    if (!make_room(track, count))
        return;
    for (uint32_t i = 0; i < count; i++)
        track->counted[i] = (struct counted_call){track->top[i + 1].key, track->top[i + 1].node};
    track->counted_depth = count;
}

uint32_t counted_calls_find(const struct track *track, const struct python_stack *stack)
{
    uint32_t depth = track->counted_depth, live = 0;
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
        call->first_seen_ticks = call->first_seen_ticks ?: ticks;
        node = node_of(call)->flags & NODE_FOLDED ? node : call->node;
    }
    track->counted_seen = MAX(track->counted_seen, live);
    return node;
}
