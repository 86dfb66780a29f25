#include "pyhooks/counting.h"

#include "lib/record/budget/long_calls.h"
#include "lib/record/budget/unseen_calls.h"
#include "lib/record/tracks/tracks.h"
#include "lib/settings/settings.h"
#include "pyhooks/unseen_frames.h"

/*
 * TINY_NS bounds the mean of a path's calls, with their callees. Timing a longer call costs about
 * 2% of it.
 */
enum { TINY_NS = 3000, CALLS_FOR_A_MEAN = 2048 };

struct counting_budget counting_budget;

uint32_t counting_live(const struct track *track, void *frame)
{
    enum { MOST_UNRECORDED = 64 };
    bool has_missed = false;
    for (int i = 0; track->counted_depth && frame && i < MOST_UNRECORDED;
         i++, frame = frames_previous(frame)) {
        py_object *code = frames_code(frame);
        if (!code)
            continue;
        uint64_t slot = code_names_peek(code);
        if (code_names_counts((uint32_t)slot)) {
            uint32_t live =
                counted_calls_depth_of(track, counted_calls_id((uintptr_t)frame, (uintptr_t)code));
            /* A collection or a handler may run in a frame whose start is yet to be reported. */
            if (live || has_missed)
                return live;
            has_missed = true;
        } else if ((slot >> 32 & (CODE_REGISTERED | CODE_FILTERED)) == CODE_REGISTERED) {
            break;
        }
    }
    return 0;
}

/* The frame that makes a call of `entering`, whose own frame is there first from 3.12 on. */
static void *calling_frame(uint32_t entering)
{
    struct place place;
    if (!frames_innermost(&place))
        return NULL;
    bool is_own = entering && (py.layout.minor >= 12 || !call_tree_lacks_calls) &&
                  (code_names_known(place.code) & SPOOL_FUNCTION_MASK) == entering;
    if (is_own)
        return frames_previous(place.frame);
    return place.frame;
}

static void raise_live(struct track *track, uint32_t function, int64_t since_ticks)
{
    void *frame = calling_frame(function & SPOOL_FUNCTION_MASK);
    if (!call_tree_lacks_calls) {
        counted_calls_raise(track, counting_live(track, frame), since_ticks);
        return;
    }
    if (since_ticks && track->long_calls.count)
        long_calls_list(track, since_ticks);
    counted_calls_raise(track, unseen_frames_catch_up(track, frame), since_ticks);
}

static uint32_t innermost_node(const struct track *track)
{
    if (call_tree_lacks_calls)
        return unseen_frames_known_node(track, calling_frame(0));
    return counted_calls_node(track, counting_live(track, calling_frame(0)));
}

void counting_start(void)
{
    interpreter.raise_counted = raise_live;
    interpreter.lower_counted = counted_calls_lower;
    interpreter.end_counted = counted_calls_end;
    interpreter.counted_node = innermost_node;
}

bool counting_is_allowed(const struct track *track)
{
    return settings.timing == TIMING_AUTO && counted_calls_are_sampled && !settings.c_calls &&
           settings.min_duration_ns >= TINY_NS && py.known &&
           track->shared->role == TRACK_OF_THREAD;
}

void counting_choose(py_object *code, uint32_t function)
{
    if (code_names_known(code) != (CODE_REGISTERED | function))
        return;
    if (unseen_calls_states[function] == FUNCTION_IS_TIMED)
        unseen_calls_states[function] = FUNCTION_IS_COUNTED;
    code_names_add(code, CODE_COUNTED);
}

void counting_consider(struct track *track, py_object *code, struct spool_node *node)
{
    /* A call that was continued as a counted one may end here. */
    if (node->flags & NODE_COUNTED)
        return;
    if (node->calls % CALLS_FOR_A_MEAN == 0 && counting_is_allowed(track) &&
        call_tree_slow_calls[node->function] < CALL_TREE_STAYS_TIMED &&
        node->inclusive_ticks < node->calls * clock_ticks_in(TINY_NS))
        counting_choose(code, node->function);
    if (node->calls && counting_budget.review)
        counting_budget.review(track, code, node);
}

void counting_review(struct track *track, py_object *code)
{
    if (counting_budget.review)
        counting_budget.review(track, code,
                               spool_at(track->counted[track->counted_depth - 1].node));
}

void counting_enter(struct track *track, py_object *code, uint32_t function, void *frame)
{
    struct place place = {0};
    frames_innermost(&place);
    if (!frame)
        frame = place.frame;
    void *caller = place.frame;
    if (frame && frame == place.frame)
        caller = frames_previous(frame);
    if (call_tree_lacks_calls) {
        counting_budget.enter(track, code, function, frame, caller);
        return;
    }
    uint32_t live = counting_live(track, caller);
    counted_calls_enter(track, live, COUNTED_KEY(function),
                        counted_calls_id((uintptr_t)frame, (uintptr_t)code));
    if (track->counted_depth > live && call_tree_is_for_review(spool_at(track->counted[live].node)))
        counting_review(track, code);
}

bool counting_takes_exit(struct track *track, py_object *code, void *frame)
{
    struct place place = {frame};
    if (!frame && !frames_innermost(&place))
        return false;
    uint32_t depth =
        counted_calls_depth_of(track, counted_calls_id((uintptr_t)place.frame, (uintptr_t)code));
    /*
     * The call's callees are dropped, or each exit from a recursion would search past all earlier
     * ones.
     */
    if (depth)
        counted_calls_end(track, depth);
    /* The call's start may have gone unheard. */
    return depth || (call_tree_lacks_calls && py.layout.minor >= 12 &&
                     (code_names_known(code) & CODE_COUNTED_ALONE));
}

/* Another thread's frames may move meanwhile, but the old ones stay readable. */
static bool has_timed_call(const struct track *track, uint32_t function, uint32_t *frames_searched)
{
    uint32_t depth = atomic_load_explicit(&track->shared->depth, memory_order_acquire);
    const struct spool_frame *frames = spool_at(track->shared->frames);
    while (depth && (frames[depth].function & (SPOOL_FUNCTION_MASK | FRAME_COUNTED)) != function) {
        depth--;
        ++*frames_searched;
    }
    return depth;
}

bool counting_has_timed_call(const struct track *track, uint32_t function)
{
    uint32_t frames_searched = 0;
    return has_timed_call(track, function, &frames_searched);
}

bool counting_any_has_timed_call(uint32_t function)
{
    bool has_any = false;
    tracks_lock();
    for (const struct track *track = tracks_first(); track && !has_any; track = track->next)
        has_any = counting_has_timed_call(track, function);
    tracks_unlock();
    return has_any;
}

/* Without a GIL, another thread may have chosen to time a call that is not yet on its stack. */
static bool may_begin_timed_call(const struct track *track)
{
    return py.layout.free_threaded && track->shared->role == TRACK_OF_THREAD &&
           !tracks_is_mine(track);
}

bool counting_needs_no_returns(py_object *code)
{
    enum { RETURNS_BETWEEN_LOOKS = 61, FRAMES_SEARCHED_FOR_A_RETURN = 16 };
    static THREAD_LOCAL uint32_t returns;
    static THREAD_LOCAL uint32_t frames_searched; /* by the latest look */
    uint32_t info = code_names_known(code);
    if (info & CODE_COUNTED_ALONE)
        return true;
    if (++returns < RETURNS_BETWEEN_LOOKS + frames_searched / FRAMES_SEARCHED_FOR_A_RETURN)
        return false;
    returns = 0;
    frames_searched = 0;
    bool may_be_timed = false;
    tracks_lock();
    for (const struct track *track = tracks_first(); track && !may_be_timed; track = track->next)
        may_be_timed = may_begin_timed_call(track) ||
                       has_timed_call(track, info & SPOOL_FUNCTION_MASK, &frames_searched);
    tracks_unlock();
    if (!may_be_timed)
        code_names_add(code, CODE_COUNTED_ALONE);
    return false;
}
