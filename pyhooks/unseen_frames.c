#include "pyhooks/unseen_frames.h"

#include "lib/record/budget/unseen_calls.h"
#include "pyhooks/call_sites.h"
#include "pyhooks/code_names.h"
#include "pyhooks/frames.h"

#include <sys/param.h>

struct walk {
    const struct track *track;
    struct timed_calls timed;
    void *next_frame;
    struct place place;
    uint32_t function; /* 0 for code that has not been registered */
};

static void begin_walk(struct walk *walk, const struct track *track, void *frame)
{
    walk->track = track;
    walk->next_frame = frame;
    unseen_calls_find_timed(track->frames, call_tree_depth(track), &walk->timed);
}

static uint64_t id_of(const struct walk *walk)
{
    return counted_calls_id((uintptr_t)walk->place.frame, (uintptr_t)walk->place.code);
}

static bool has_reached_timed_stack(const struct walk *walk, uint32_t info)
{
    bool is_listed = unseen_calls_is_timed(&walk->timed, (uintptr_t)walk->place.frame,
                                           (uintptr_t)walk->place.code, walk->function);
    if (py.layout.minor < 12)
        return is_listed;
    /* The key of a call that began while its function was timed fits its counted calls too. */
    return !(info & CODE_COUNTED) ||
           (is_listed &&
            ((info & CODE_COUNTED_ALONE) || !counted_calls_depth_of(walk->track, id_of(walk)) ||
             walk->track->top->key == id_of(walk)));
}

/* Goes to the next call outwards that is not on the timed stack, if there is one. */
ALWAYS_INLINE bool step(struct walk *walk)
{
    while (frames_from(walk->next_frame, &walk->place)) {
        walk->next_frame = frames_previous(walk->place.frame);
        uint32_t info = code_names_known(walk->place.code);
        walk->function = info & SPOOL_FUNCTION_MASK;
        if (!(info & CODE_FILTERED) && (info || code_names_shows_unregistered()))
            return !has_reached_timed_stack(walk, info);
    }
    return false;
}

static void note_cost(struct track *track, uint32_t frames)
{
    enum { FRAME_NS = 25 }; /* to find a frame's node, and to raise and lower its call */
    enum { FRAMES_IN_A_BATCH = 128 };
    track->window.unbooked_frames += frames;
    if (track->window.unbooked_frames < FRAMES_IN_A_BATCH)
        return;
    spool->unseen_frames_ticks += clock_ticks_in(track->window.unbooked_frames * FRAME_NS);
    track->window.unbooked_frames = 0;
}

uint32_t unseen_frames_catch_up(struct track *track, void *frame)
{
    struct walk walk;
    begin_walk(&walk, track, frame);
    uint32_t count = 0;
    while (count < PATH_BUDGET_DEPTH && step(&walk))
        count++;
    uint32_t kept = MIN(count, track->counted_depth);
    counted_calls_end(track, kept);
    if (!count || !counted_calls_make_room(track, count))
        return kept;
    walk.next_frame = frame;
    for (uint32_t depth = count; depth-- > 0 && step(&walk);) {
        struct counted_call *call = &track->counted[depth];
        if (call->id != id_of(&walk))
            kept = MIN(kept, depth);
        call->id = id_of(&walk);
        call->function = walk.function;
        if (!call->function)
            call->function = call_sites_function(walk.place.code);
    }
    note_cost(track, count);
    return counted_calls_continue(track, kept, count);
}

uint32_t unseen_frames_known_node(const struct track *track, void *frame)
{
    enum { DEEPEST = 128 };
    uint16_t functions[DEEPEST];
    struct walk walk;
    begin_walk(&walk, track, frame);
    uint32_t count = 0;
    for (; step(&walk); count++) {
        if (count == DEEPEST)
            return track->top->node;
        functions[count] = (uint16_t)walk.function;
    }
    uint32_t node = track->top->node;
    while (count--) {
        uint32_t inner = call_tree_find_known(track, node, COUNTED_KEY(functions[count]));
        if (!inner)
            break;
        node = inner;
    }
    return node;
}
