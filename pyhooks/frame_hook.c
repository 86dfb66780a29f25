/* This file records Python calls on 3.9 to 3.11, through the frame evaluation hook of PEP 523. */
#include "lib/record/budget/budget.h"
#include "lib/record/pause.h"
#include "pyhooks/c_calls.h"
#include "pyhooks/c_stack.h"
#include "pyhooks/hooks.h"
#include "pyhooks/switching.h"

#include <dlfcn.h>

enum { INTERPRETER_WORDS_SEARCHED = 2048 };

static py_frame_evaluator *next_evaluator;
static py_frame_evaluator **slot; /* where the interpreter keeps its evaluator */
static py_frame_evaluator *no_evaluator;
static THREAD_LOCAL bool profiled_instead;

struct evaluation {
    void *thread;
    void *frame;
    int throwing;
    py_object *result;
};

static py_frame_evaluator evaluate;

/*
 * Any hook costs more than the budget, so it is removed while a function that is off runs. If a
 * timed call makes many such calls, the hook stays away until that call or the next window ends.
 * All threads share the hook, so none of them is heard meanwhile, except in windows.
 */
static atomic_bool is_deaf;
static atomic_bool is_resting;    /* between episodes */
static atomic_bool must_hear_all; /* since some code is a region, or is timed by line */

/* Another tool's evaluator is left in place. */
static void replace_evaluator(py_frame_evaluator *expected, py_frame_evaluator *wanted)
{
    if (*slot == expected)
        *slot = wanted;
}

static inline void put_hook_back(void)
{
    if (!atomic_load_explicit(&is_deaf, memory_order_relaxed))
        return;
    atomic_store_explicit(&is_deaf, false, memory_order_relaxed);
    replace_evaluator(no_evaluator, evaluate);
}

static void take_hook_away(void)
{
    atomic_store_explicit(&is_deaf, true, memory_order_relaxed);
    if (atomic_load_explicit(&windows.open_number, memory_order_relaxed))
        return;
    replace_evaluator(evaluate, no_evaluator);
}

/* This runs without the GIL, so it alone has to swap atomically. */
static void open_window(void)
{
    py_frame_evaluator *expected = no_evaluator;
    windows_open(0);
    if (is_deaf)
        __atomic_compare_exchange_n(slot, &expected, evaluate, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_SEQ_CST);
}

static bool may_switch_off(void)
{
    return !must_hear_all && !profiled_instead;
}

static void on_mark(void)
{
    must_hear_all = true;
    switching_undo();
}

static void evaluate_again(void *argument)
{
    struct evaluation *evaluation = argument;
    evaluation->result = evaluate(evaluation->thread, evaluation->frame, evaluation->throwing);
}

/* The hook moves recursion, which 3.11 keeps on the heap, to the C stack. */
static COLD py_object *evaluate_deep(void *thread, void *frame, int throwing)
{
    if (c_stack_measure())
        return evaluate(thread, frame, throwing);
    struct evaluation evaluation = {
        .thread = thread, .frame = frame, .throwing = throwing, .result = NULL};
    /* greenlet copies the stack, and needs it in one piece. */
    if (!greenlets_are_in_use() && c_stack_extend(evaluate_again, &evaluation))
        return evaluation.result;
    spool_note(SHORTFALL_CALLS_LOST);
    bool ours = *slot == evaluate;
    if (ours)
        *slot = no_evaluator;
    evaluation.result = next_evaluator(thread, frame, throwing);
    if (ours && *slot == no_evaluator && !is_resting)
        *slot = evaluate;
    return evaluation.result;
}

static COLD void fall_back_to_profile_hook(void *thread)
{
    /* A deep call on another thread may have removed the hook for a while: no tool took it. */
    if (*slot == evaluate ||
        (*slot == no_evaluator && (is_deaf || is_resting || greenlets_are_in_use())))
        return;
    spool_note(SHORTFALL_PYTHON_HOOK_TAKEN);
    if (!profiled_instead)
        profiled_instead = profile_hook_install(thread, true);
}

/* On 3.11, calling a generator function runs a frame that only makes the generator. */
ALWAYS_INLINE bool only_makes_generator(void *frame, py_object *code)
{
    return UNLIKELY(CPYTHON_FIELD(int, code, py.layout.code_flags) & PY_CODE_RESUMABLE) &&
           py.layout.frame_owner &&
           CPYTHON_FIELD(char, frame, py.layout.frame_owner) != PY_FRAME_OWNED_BY_GENERATOR;
}

/* The call may have forked, paused or resumed, or ended the recording. */
static __attribute__((noinline)) void exit_slowly(void *frame, py_object *code, py_object *result)
{
    uint32_t info = code_names_known(code);
    struct track *track = recorder_current_track;
    /* The frame has left the stack, so resuming does not find it. */
    if (!track && tracks_own_track) {
        track = recorder_resume_thread(RESUMING_WITH_GIL);
        if (track)
            hooks_continue(track, code, info, frame, NULL, track->shared->last_ticks);
    }
    if (track && !profiled_instead)
        hooks_exit_slowly(track, code, info, frame, result);
}

/* Tracing slows every instruction, so it is on only while a chosen function itself runs. */
static __attribute__((noinline)) py_object *evaluate_slowly(void *thread, void *frame, int throwing,
                                                            py_object *code)
{
    if (profiled_instead || only_makes_generator(frame, code))
        return next_evaluator(thread, frame, throwing);
    if (c_calls_are_on &&
        CPYTHON_FIELD(py_profiler *, thread, py.layout.thread_profiler) != c_call_hook)
        profile_hook_install(thread, false);
    uint32_t info =
        code_names_info(code, CPYTHON_FIELD(py_object *, frame, py.layout.frame_globals));
    struct track *track = NULL;
    if (!(info & CODE_FILTERED))
        track = recorder_track_when(RESUMING_WITH_GIL);
    bool resumes = frames_has_begun(code, frames_offset(frame, code));
    bool was_tracing = trace_hook_set(thread, info & CODE_LINES);
    if (track)
        hooks_enter_slowly(track, code, info, frame, resumes ? frame : NULL, resumes);
    py_frame_evaluator *owner = *slot;
    py_object *result = next_evaluator(thread, frame, throwing);
    if (!(info & CODE_FILTERED)) {
        put_hook_back();
        exit_slowly(frame, code, result);
    }
    trace_hook_set(thread, was_tracing);
    if (*slot != owner)
        fall_back_to_profile_hook(thread);
    return result;
}

static __attribute__((noinline)) py_object *evaluate_paused(void *thread, void *frame, int throwing,
                                                            py_object *code)
{
    bool makes_generator = only_makes_generator(frame, code);
    py_object *result = next_evaluator(thread, frame, throwing);
    if (UNLIKELY(!atomic_load_explicit(&pause_is_on, memory_order_relaxed)) && !makes_generator)
        exit_slowly(frame, code, result);
    return result;
}

ALWAYS_INLINE bool enter_timed(struct track *track, uint32_t function, void *frame, void *thread)
{
    if (LIKELY(!call_tree_may_have_untimed(track)))
        return call_tree_push(track, function, frame, 0);
    if (call_tree_lacks_calls)
        return switching_enter_timed(track, function, frame, frames_current(thread));
    counting_try_end(track, frames_current(thread));
    return call_tree_enter(track, function, frame);
}

static __attribute__((noinline)) py_object *evaluate_timed(void *thread, void *frame, int throwing,
                                                           py_object *code, uint32_t function,
                                                           struct track *track)
{
    if (UNLIKELY(!enter_timed(track, function, frame, thread)))
        return next_evaluator(thread, frame, throwing);
    py_frame_evaluator *owner = *slot;
    py_object *result = next_evaluator(thread, frame, throwing);
    put_hook_back();
    track = recorder_current_track;
    if (LIKELY(track && track->top->key == (uintptr_t)frame &&
               !call_tree_is_for_review(spool_at(track->top->node))))
        call_tree_exit(track);
    else
        exit_slowly(frame, code, result);
    if (UNLIKELY(*slot != owner))
        fall_back_to_profile_hook(thread);
    return result;
}

static __attribute__((noinline)) py_object *evaluate_counted(void *thread, void *frame,
                                                             int throwing, py_object *code,
                                                             uint32_t key, struct track *track)
{
    if (LIKELY(counting_try_enter(track, code, key, frame, frames_current(thread))))
        return next_evaluator(thread, frame, throwing);
    return evaluate_slowly(thread, frame, throwing, code);
}

/* Whether the innermost timed call makes calls that are off too often for them to be heard. */
static bool calls_too_often(const struct track *track)
{
    enum { CALLS_BETWEEN_LOOKS = 64 };
    static THREAD_LOCAL int64_t caller_ticks;
    static THREAD_LOCAL int64_t looked_ticks;
    static THREAD_LOCAL uint32_t calls;
    if (caller_ticks != track->top->start_ticks) {
        caller_ticks = looked_ticks = track->top->start_ticks;
        calls = 0;
    }
    if (++calls % CALLS_BETWEEN_LOOKS)
        return false;
    int64_t since_ticks = looked_ticks;
    looked_ticks = clock_ticks();
    return CALLS_BETWEEN_LOOKS * (double)windows.call_cost_ticks >
           (double)(looked_ticks - since_ticks) * budget_share(BUDGET_FOR_HOOK) / 2;
}

/* The call itself has been heard, so it counts as one. */
static __attribute__((noinline)) py_object *evaluate_off(void *thread, void *frame, int throwing,
                                                         py_object *code, uint32_t function,
                                                         struct track *track)
{
    switching_enter_counted(track, code, function, frame, frames_current(thread));
    if (track->shared->role != TRACK_SCRATCH)
        atomic_store_explicit(&spool->hook_was_removed, true, memory_order_relaxed);
    /* Calibration is to time the calls that follow. */
    bool stays_away = track->shared->role == TRACK_SCRATCH || calls_too_often(track);
    take_hook_away();
    if (stays_away)
        return next_evaluator(thread, frame, throwing);
    py_object *result = next_evaluator(thread, frame, throwing);
    put_hook_back();
    return result;
}

static __attribute__((noinline)) py_object *evaluate_among_unheard(void *thread, void *frame,
                                                                   int throwing, py_object *code,
                                                                   uint32_t key,
                                                                   struct track *track)
{
    uint32_t function = key & SPOOL_FUNCTION_MASK;
    if (atomic_load_explicit(&is_deaf, memory_order_relaxed) && windows_is_watching(track))
        switching_enter_watched(track, code, function, frame, frames_current(thread));
    else if (is_deaf)
        take_hook_away();
    else if (!code_names_counts(key))
        return evaluate_timed(thread, frame, throwing, code, function, track);
    else if (switching_is_off(function))
        return evaluate_off(thread, frame, throwing, code, function, track);
    else
        switching_enter_counted(track, code, function, frame, frames_current(thread));
    return next_evaluator(thread, frame, throwing);
}

/* Counted and filtered calls need no return, so they leave nothing of ours on the C stack. */
static py_object *evaluate(void *thread, void *frame, int throwing)
{
    if (UNLIKELY(c_stack_is_low()))
        return evaluate_deep(thread, frame, throwing);
    py_object *code = CPYTHON_FIELD(py_object *, frame, py.layout.frame_code);
    uint64_t known = code_names_peek(code);
    uint32_t function = (uint32_t)known;
    if (UNLIKELY(CPYTHON_FIELD(py_profiler *, thread, py.layout.thread_tracer) == trace_hook))
        return evaluate_slowly(thread, frame, throwing, code);
    if (!function) {
        if ((known >> 32 & CODE_FILTERED) && !c_calls_are_on)
            return next_evaluator(thread, frame, throwing);
        return evaluate_slowly(thread, frame, throwing, code);
    }
    struct track *track = recorder_current_track;
    if (!track) {
        if (pause_is_on && !c_calls_are_on)
            return evaluate_paused(thread, frame, throwing, code);
        return evaluate_slowly(thread, frame, throwing, code);
    }
    if (UNLIKELY(profiled_instead || only_makes_generator(frame, code)))
        return evaluate_slowly(thread, frame, throwing, code);
    if (atomic_load_explicit(&call_tree_lacks_calls, memory_order_relaxed))
        return evaluate_among_unheard(thread, frame, throwing, code, function, track);
    if (code_names_counts(function))
        return evaluate_counted(thread, frame, throwing, code, function, track);
    return evaluate_timed(thread, frame, throwing, code, function, track);
}

bool frame_hook_install(void)
{
    static const struct switching_hook switching = {.may_switch_off = may_switch_off,
                                                    .open_window = open_window,
                                                    .close_window = put_hook_back,
                                                    .hear_all = put_hook_back};
    py_frame_evaluator *(*get)(void *) =
        (__typeof__(get))dlsym(RTLD_DEFAULT, "_PyInterpreterState_GetEvalFrameFunc");
    void (*set)(void *, py_frame_evaluator *) =
        (__typeof__(set))dlsym(RTLD_DEFAULT, "_PyInterpreterState_SetEvalFrameFunc");
    if (!py.known || !get || !set)
        return false;
    py_frame_evaluator **words = py.PyInterpreterState_Get();
    next_evaluator = get(words);
    set(words, evaluate);
    /* The field moves between patch releases, so it is found by what was just put there. */
    for (slot = words; slot < words + INTERPRETER_WORDS_SEARCHED && *slot != evaluate;)
        slot++;
    bool found = *slot == evaluate;
    set(words, next_evaluator);
    if (found) {
        no_evaluator = *slot;
        *slot = evaluate;
        is_deaf = must_hear_all = false;
        code_names_on_mark = on_mark;
        switching_start(&switching);
    }
    return found;
}

void frame_hook_listen(bool on)
{
    is_deaf = false;
    is_resting = !on;
    if (on)
        replace_evaluator(no_evaluator, evaluate);
    else
        replace_evaluator(evaluate, no_evaluator);
    if (on && *slot != evaluate)
        fall_back_to_profile_hook(py.PyThreadState_Get());
}
