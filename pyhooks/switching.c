#include "pyhooks/switching.h"

#include "lib/record/budget/budget.h"
#include "lib/record/recorder.h"

#include <sched.h>
#include <sys/param.h>

/* A function is too hot once it has made so many calls, beyond those that it may make a second. */
enum { HOT_CALLS = 4 * CALL_TREE_REVIEW_CALLS, FREE_CALLS_A_SECOND = 200 };
/*
 * In a burst the hook may cost MOST_CREDIT_NS more than its share, and it owes at most
 * MOST_DEBT_NS.
 */
enum { MOST_CREDIT_NS = 2000000, MOST_DEBT_NS = 500000 };
enum { LOOK_INTERVAL_NS = 4000000, SECOND_NS = 1000000000 };
/* Switching goes on this long after the budget was last exceeded, so that it reaches its aim. */
enum { PRESSURE_NS = 2 * SECOND_NS };
/*
 * Calibration repeats one call. Cache misses add a share of the time between calls, up to a limit.
 */
enum { COLD_CALL_SHARE = 32, COLDEST_CALL_NS = 300 };
/* After a restart of events, CPython goes through the bytecode of each function that it runs. */
enum { REARMING_NS = 300, REARMING_NS_A_WORD = 4 };
/* Timing a call costs little beside so much time of its own. */
enum { SLOW_NS = 100000 };
/* A call that communicates takes at least this long. */
enum { COMMUNICATION_NS = 100 };

struct heat {
    int64_t looked_ticks;
    int32_t calls;
    uint32_t latest_window; /* in which the function has run */
};

/* Without a GIL threads may overwrite each other's sums, which only delays a decision. */
static struct account {
    _Atomic int64_t unbooked_ticks;
    _Atomic int64_t frames_ticks; /* the part of the spool's unseen_frames_ticks that is booked */
    _Atomic int64_t debt_ticks;   /* the cost above the hook's share */
    _Atomic int64_t looked_ticks;
    _Atomic int64_t looked_processor_ns;
    _Atomic int64_t pressed_until_ticks;
    _Atomic uint32_t highest_off;
} account;
static struct heat heats[SPOOL_MAX_FUNCTIONS];
static const struct switching_hook *hook;

/* The sampler's thread must not touch an interpreter that is being freed. */
static atomic_bool interpreter_lives;
static atomic_bool is_opening_window;

static void open_window(void)
{
    is_opening_window = true;
    if (interpreter_lives && py.Py_IsInitialized())
        hook->open_window();
    is_opening_window = false;
}

static void on_interpreter_cleared(py_object *capsule)
{
    (void)capsule;
    interpreter_lives = false;
    while (is_opening_window)
        sched_yield();
}

/* The interpreter's own dictionary is out of the program's sight, and is cleared before its end. */
static bool follow_interpreter_end(void)
{
    py_object *own = py.PyInterpreterState_GetDict(py.PyInterpreterState_Get());
    py_object *capsule = NULL;
    if (own)
        capsule = py.PyCapsule_New(&account, NULL, on_interpreter_cleared);
    bool follows = capsule && py.PyDict_SetItemString(own, "mpyprof", capsule) == 0;
    cpython_succeeded(capsule);
    return follows;
}

static void switch_all_on(void)
{
    for (uint32_t function = 0; function <= account.highest_off; function++)
        if (switching_is_off(function))
            unseen_calls_states[function] = FUNCTION_IS_COUNTED;
    account.highest_off = 0;
}

void switching_undo(void)
{
    if (!account.highest_off)
        return;
    switch_all_on();
    hook->hear_all();
}

void switching_leave_parent(void)
{
    switching_undo();
    account = (struct account){0};
    call_tree_lacks_calls = false;
}

/* The share is of the time in which the process runs, so that waiting earns the hook nothing. */
static void look_at_account(int64_t now_ticks)
{
    int64_t frames_ticks = spool->unseen_frames_ticks;
    int64_t cost_ticks = atomic_exchange(&account.unbooked_ticks, 0) + frames_ticks -
                         atomic_exchange(&account.frames_ticks, frames_ticks);
    int64_t elapsed_ticks = now_ticks - atomic_exchange(&account.looked_ticks, now_ticks);
    budget_spend(cost_ticks);
    if (budget_is_exceeded())
        account.pressed_until_ticks = now_ticks + clock_ticks_in(PRESSURE_NS);
    if (now_ticks >= account.pressed_until_ticks) {
        account.debt_ticks = 0;
        return;
    }
    int64_t processor_ns = clock_system_ns(CLOCK_PROCESS_CPUTIME_ID);
    int64_t running_ns = processor_ns - atomic_exchange(&account.looked_processor_ns, processor_ns);
    double earned_ticks =
        (double)MIN(elapsed_ticks, clock_ticks_in(running_ns)) * budget_share(BUDGET_FOR_HOOK);
    int64_t debt_ticks = account.debt_ticks + cost_ticks - (int64_t)earned_ticks;
    account.debt_ticks =
        MIN(MAX(debt_ticks, -clock_ticks_in(MOST_CREDIT_NS)), clock_ticks_in(MOST_DEBT_NS));
}

/* Heat gathers only while the hook costs too much, so the hottest functions get there first. */
static bool is_too_hot(struct heat *heat, int64_t elapsed_ticks)
{
    int64_t free_calls = elapsed_ticks / clock_ticks_in(SECOND_NS / FREE_CALLS_A_SECOND);
    heat->calls =
        (int32_t)MIN(MAX(heat->calls - free_calls, 0) + CALL_TREE_REVIEW_CALLS, HOT_CALLS);
    return heat->calls == HOT_CALLS;
}

/* To find a call among the frames for each message costs more than to time it. */
static bool must_stay_timed(const struct spool_node *node)
{
    return call_tree_slow_calls[node->function] == CALL_TREE_OPENS_REGIONS ||
           node->exclusive_ticks > node->calls * clock_ticks_in(SLOW_NS) ||
           node->comm_ticks > node->calls * clock_ticks_in(COMMUNICATION_NS);
}

/*
 * From 3.12 on the returns of a function that is off will not be heard, so no timed call of it may
 * be running.
 */
static bool has_only_counted_calls(struct track *track, py_object *code, uint32_t function)
{
    if (py.layout.minor < 12 || (code_names_known(code) & CODE_COUNTED_ALONE))
        return true;
    if (counting_has_timed_call(track, function))
        hook->rebuild_stack();
    if (counting_any_has_timed_call(function))
        return false;
    code_names_add(code, CODE_COUNTED_ALONE);
    return true;
}

static void switch_off(struct track *track, py_object *code, struct spool_node *node)
{
    uint32_t function = node->function & SPOOL_FUNCTION_MASK;
    if (!hook->may_switch_off() || !windows_demand() ||
        !has_only_counted_calls(track, code, function) || !windows_record_of(track, node))
        return;
    call_tree_lacks_calls = true;
    account.highest_off = MAX(account.highest_off, function);
    unseen_calls_states[function] = FUNCTION_IS_OFF;
}

/* The exits from a folded recursion all find their node with the same count. */
static bool is_new_review(const struct spool_node *node)
{
    static THREAD_LOCAL uint64_t latest;
    uint64_t review = hash_add((uintptr_t)node, (uint64_t)node->calls);
    bool is_new = review != latest;
    latest = review;
    return is_new;
}

/* The calibration is a difference of two times, which a busy machine can bring near to 0. */
static double call_cost_ticks(bool is_counted)
{
    enum { LEAST_COUNTED_NS = 20, LEAST_TIMED_NS = 40 };
    if (is_counted)
        return MAX(spool->counted_call_cost_ticks, (double)clock_ticks_in(LEAST_COUNTED_NS));
    return MAX(spool->python_call_cost_ticks, (double)clock_ticks_in(LEAST_TIMED_NS));
}

static void review(struct track *track, py_object *code, struct spool_node *node)
{
    if (!interpreter_lives || track->shared->role != TRACK_OF_THREAD || !is_new_review(node))
        return;
    bool is_counted = node->flags & NODE_COUNTED;
    double call_ticks = call_cost_ticks(is_counted);
    uint32_t function = node->function & SPOOL_FUNCTION_MASK;
    struct heat *heat = &heats[function];
    int64_t now_ticks = clock_ticks();
    int64_t elapsed_ticks = MAX(now_ticks - heat->looked_ticks, 0);
    heat->looked_ticks = now_ticks;
    account.unbooked_ticks +=
        (int64_t)(call_ticks * CALL_TREE_REVIEW_CALLS) +
        MIN(elapsed_ticks / COLD_CALL_SHARE,
            clock_ticks_in((int64_t)COLDEST_CALL_NS * CALL_TREE_REVIEW_CALLS));
    if (now_ticks - account.looked_ticks >= clock_ticks_in(LOOK_INTERVAL_NS))
        look_at_account(now_ticks);
    if (account.debt_ticks <= 0 || !counting_is_allowed(track) ||
        (is_counted && switching_is_off(function) && py.layout.minor < 12) ||
        !is_too_hot(heat, elapsed_ticks))
        return;
    if (is_counted && (code_names_known(code) & CODE_COUNTED)) {
        switch_off(track, code, node);
    } else if (!is_counted && hook->may_switch_off() && !must_stay_timed(node)) {
        counting_choose(code, function);
        heat->calls = 0;
    }
}

void switching_calibrate(py_object *code, void (*run)(void *), void *argument, int calls,
                         int64_t plain_ticks)
{
    if (!interpreter_lives)
        return;
    uint32_t function = code_names_known(code) & SPOOL_FUNCTION_MASK;
    bool lacked_calls = atomic_exchange(&call_tree_lacks_calls, true);
    unseen_calls_states[function] = FUNCTION_IS_OFF;
    windows_calibrate(run, argument, calls, plain_ticks);
    unseen_calls_states[function] = FUNCTION_IS_COUNTED;
    call_tree_lacks_calls = lacked_calls;
}

/* This is quicker than frames_code, since it may give an object that is not code. */
ALWAYS_INLINE uintptr_t code_of(void *frame)
{
    return CPYTHON_FIELD(uintptr_t, frame, py.layout.frame_code) & ~(uintptr_t)3;
}

ALWAYS_INLINE bool is_innermost_timed(const struct track *track, void *frame)
{
    uintptr_t code = code_of(frame);
    return track->top->key == (uintptr_t)frame ||
           (track->top->key == code &&
            !code_names_counts((uint32_t)code_names_peek((py_object *)code)));
}

ALWAYS_INLINE uint64_t id_of(void *frame)
{
    return counted_calls_id((uintptr_t)frame, code_of(frame));
}

/* Within a window every start is heard, so the stack of counted calls stays right once it is. */
ALWAYS_INLINE uint32_t live_calls(struct track *track, void *caller, bool is_watching)
{
    if (UNLIKELY(!track->window.has_earlier_calls))
        windows_note_earlier_calls(track);
    bool knows_calls = is_watching && track->window.knows_calls;
    track->window.knows_calls = is_watching;
    if (UNLIKELY(!caller))
        return 0;
    uint32_t live = 0;
    if (knows_calls)
        live = counted_calls_hinted_depth(track, id_of(caller));
    if (live || is_innermost_timed(track, caller))
        return live;
    struct place place;
    if (knows_calls && frames_from(caller, &place))
        live = counted_calls_depth_of(track, id_of(place.frame));
    if (live)
        return live;
    return unseen_frames_catch_up(track, caller);
}

ALWAYS_INLINE void pay_for_rearming(struct track *track, const py_object *code, uint32_t function)
{
    if (LIKELY(heats[function].latest_window == track->window.number))
        return;
    heats[function].latest_window = track->window.number;
    if (py.layout.minor >= 12)
        windows_spend_on_opening(track,
                                 REARMING_NS + REARMING_NS_A_WORD *
                                                   CPYTHON_MEMBER(ssize_t, code, PY_OBJECT_SIZE));
}

/* Returns the node, or 0. */
ALWAYS_INLINE uint32_t enter(struct track *track, py_object *code, uint32_t function, void *frame,
                             uint32_t live)
{
    uint64_t id = counted_calls_id((uintptr_t)frame, (uintptr_t)code);
    if (UNLIKELY(!counted_calls_try_enter(track, live, COUNTED_KEY(function), id)))
        counted_calls_enter(track, live, COUNTED_KEY(function), id);
    if (track->counted_depth > live)
        return track->counted[live].node;
    return 0;
}

void switching_enter_counted(struct track *track, py_object *code, uint32_t function, void *frame,
                             void *caller)
{
    bool is_watching = windows_is_watching(track);
    if (is_watching)
        pay_for_rearming(track, code, function);
    uint32_t live = live_calls(track, caller, is_watching);
    uint32_t node = enter(track, code, function, frame, live);
    if (node && UNLIKELY(call_tree_is_for_review(spool_at(node))))
        review(track, code, spool_at(node));
}

void switching_enter_watched(struct track *track, py_object *code, uint32_t function, void *frame,
                             void *caller)
{
    uint32_t node = enter(track, code, function, frame, live_calls(track, caller, true));
    if (LIKELY(node))
        windows_count(track, node);
    windows_prolong(track);
    pay_for_rearming(track, code, function);
}

bool switching_enter_timed(struct track *track, uint32_t function, const void *key, void *caller)
{
    bool is_watching = windows_is_watching(track);
    uint32_t live = live_calls(track, caller, is_watching);
    if (live || track->counted_seen || track->counted_parked)
        counted_calls_raise(track, live, 0);
    track->counted_depth = 0;
    if (UNLIKELY(!call_tree_push(track, function, key, 0)))
        return false;
    if (is_watching) {
        windows_count(track, track->top->node);
        pay_for_rearming(track, key, function);
    }
    return true;
}

static void enter_slowly(struct track *track, py_object *code, uint32_t function, void *frame,
                         void *caller)
{
    if (!switching_silences(code) || py.layout.minor < 12)
        switching_enter_counted(track, code, function, frame, caller);
    else if (windows_is_watching(track))
        switching_enter_watched(track, code, function, frame, caller);
}

void switching_start(const struct switching_hook *new_hook)
{
    switch_all_on();
    if (!budget_is_limited() || !py.known || !follow_interpreter_end())
        return;
    hook = new_hook;
    counting_budget = (struct counting_budget){.review = review, .enter = enter_slowly};
    interpreter.open_window = open_window;
    interpreter.close_window = hook->close_window;
    interpreter_lives = true;
}
