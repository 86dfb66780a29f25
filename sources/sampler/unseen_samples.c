#include "sources/sampler/unseen_samples.h"

#include "lib/record/budget/long_calls.h"
#include "lib/record/budget/unseen_calls.h"
#include "lib/record/budget/windows.h"
#include "lib/record/names/functions.h"

enum { MOST_OWN_NODES = 8192 };
/* A call is one and the same if it is in every sample, and so many windows have heard no other. */
enum { WINDOWS_FOR_PROOF = 2 };

/* A track has one writer, so the paths that its thread has never heard are the sampler's own. */
static struct map own_nodes; /* by parent and function */

void unseen_samples_start(void)
{
    map_free(&own_nodes);
}

static bool runs_on_path(uint32_t offset, uint32_t function)
{
    for (const struct spool_node *node = spool_at(offset);
         node->function && !(node->flags & NODE_FOLDED); node = spool_at(node->parent))
        if ((node->function & SPOOL_FUNCTION_MASK) == function)
            return true;
    return false;
}

static uint32_t node_under(const struct track *track, uint32_t parent, uint32_t function)
{
    uint32_t offset = call_tree_find_known(track, parent, COUNTED_KEY(function));
    uint64_t key = (uint64_t)parent << 32 | function;
    if (!offset)
        offset = (uint32_t)map_get(&own_nodes, key);
    if (offset || own_nodes.count == MOST_OWN_NODES || !functions_are_in_spool(function))
        return offset;
    struct spool_node *node = spool_allocate(sizeof *node, track->number);
    if (!node)
        return 0;
    *node = (struct spool_node){
        .function = COUNTED_KEY(function), .parent = parent, .flags = NODE_COUNTED};
    if (runs_on_path(parent, function))
        node->flags |= NODE_RECURSIVE;
    spool_publish(node, CHUNK_NODES);
    map_put(&own_nodes, key, spool_offset(node));
    return spool_offset(node);
}

/* How many of the innermost frames lie above the timed stack. */
static size_t count_unseen(const struct capture *capture)
{
    size_t count = 0;
    for (; count < capture->python.count; count++) {
        const struct python_frame *frame = &capture->python.frames[count];
        if (unseen_calls_is_timed(&capture->timed, frame->address, frame->code, frame->function))
            break;
    }
    return count;
}

/* Unless the whole hook comes and goes, a timed function's frame is about to be entered. */
static bool is_untimed(uint32_t function)
{
    return function &&
           (spool->hook_was_removed || unseen_calls_states[function] != FUNCTION_IS_TIMED);
}

/* Returns whether the call is now known to have run since its first sample. */
static bool follow_call(const struct sampled_thread *thread, struct sighting *known,
                        struct sighting seen, bool has_stood_still)
{
    const struct spool_node *node = spool_at(seen.call.node);
    if (known->id != seen.id || known->call.node != seen.call.node || known->calls != seen.calls) {
        *known = seen;
        return false;
    }
    int64_t previous_ticks = known->call.last_ticks;
    known->call.last_ticks = seen.call.last_ticks;
    int64_t listening_ticks = thread->capture->listening_since_ticks;
    bool is_always_heard =
        !spool->hook_was_removed &&
        unseen_calls_states[node->function & SPOOL_FUNCTION_MASK] == FUNCTION_IS_COUNTED;
    bool was_heard_out = seen.windows - known->windows >= (known->is_long ? 1 : WINDOWS_FOR_PROOF);
    if (!has_stood_still && !is_always_heard && !was_heard_out &&
        !(listening_ticks && listening_ticks <= previous_ticks))
        return false;
    if (has_stood_still && !known->is_long)
        known->call.first_ticks = previous_ticks;
    known->windows = seen.windows;
    known->is_long = true;
    return true;
}

void unseen_samples_place(struct sampled_thread *thread, int64_t ticks, bool has_stood_still)
{
    struct capture *capture = thread->capture;
    struct track *track = thread->track;
    uint32_t node = capture->timed_node;
    uint32_t depth = 0;
    for (size_t i = count_unseen(capture); i-- > 0;) {
        const struct python_frame *frame = &capture->python.frames[i];
        if (!is_untimed(frame->function))
            continue;
        uint32_t inner = 0;
        if (!(((const struct spool_node *)spool_at(node))->flags & NODE_FOLDED))
            inner = node_under(track, node, frame->function);
        if (!inner)
            break;
        node = inner;
        struct sighting seen = {.call = {node, ticks, ticks},
                                .id = counted_calls_id(frame->address, frame->code),
                                .calls = ((const struct spool_node *)spool_at(node))->calls,
                                .windows = windows.heard_count};
        if (depth < MOST_LONG_CALLS &&
            follow_call(thread, &capture->sightings[depth], seen, has_stood_still))
            long_calls_note(track, depth, capture->sightings[depth].call);
        depth++;
    }
    for (uint32_t i = depth; i < MOST_LONG_CALLS && capture->sightings[i].id; i++)
        capture->sightings[i].id = 0;
    capture->counted_calls = depth;
    capture->call.node = node;
}
