/*
 * This module keeps the cost of tiny kernels within the budget (lib/record/budget/budget.h).
 *
 * Each track sorts the calls of each routine into classes by size. Once the budget is used up, a
 * class whose calls are tiny and frequent is switched off: a random gap of its calls goes
 * unwatched, and a call that follows is watched and stands for them. So the class's count is
 * right to within one gap, and only its shares by call path and its times are sampled. A large call
 * is of another class, and stays exact. A watched call that is slow stands for itself alone, and a
 * class in which slow calls matter is switched on again.
 *
 * All state belongs to a track, and only that track's thread may call.
 */
#pragma once

#include "lib/record/subscriptions.h"
#include "lib/record/tracks/block_counts.h"
#include "lib/record/tracks/tracks.h"
#include "sources/blas/shortcuts.h"

/* A class holds the sizes that have the same number of bits. No larger call is tiny. */
enum { KERNEL_SIZE_CLASSES = 24 };

struct size_class {
    int32_t left;           /* of the gap: how many more calls go unwatched */
    int32_t gap;            /* 0 while the class is switched on */
    int32_t *shortcut_left; /* holds the rest of the gap in place of `left`; or NULL */
    int32_t unwatched;      /* of the gap that has ended, until a call stands for them */
    int32_t warm_ups;       /* how many timed calls have followed that gap */
    bool needs_shortcut;
    bool calls_kernels; /* so it can have no shortcut */
    int64_t calls;
    int64_t slow_ticks;  /* a call that takes longer is slow */
    int64_t usual_ticks; /* the mean in the last batch */
    /* The next four fields are about the timed calls since the last review. */
    int32_t batch_calls;
    int64_t batch_start_ticks;
    int64_t batch_ticks;
    int64_t batch_unwatched;
    /*
     * These two sums fade. They hold the calls' times up to `slow_ticks`, and their times beyond
     * it.
     */
    int64_t recent_ticks;
    int64_t recent_excess_ticks;
};

struct track_kernels {
    struct size_class *classes[KERNEL_STUBS]; /* by binding; each is an array, or NULL */
    struct fftw_plan_cache plans;
    struct map rows; /* offsets of spool_unwatched, by node and caller */
    uint64_t random;
    struct countdowns countdowns;
};

extern HIDDEN struct track_kernels *kernel_budget_tracks[TRACKS_MOST];

/* Whether a call may ever go unwatched in this process. */
bool kernel_budget_applies(void);
/* This is called in the child of a fork, which starts with exact counts again. */
void kernel_budget_leave_parent(void);

/* An open mpyprof.count() and a monitor are given every call. */
ALWAYS_INLINE bool kernel_budget_is_suspended(void)
{
    return atomic_load_explicit(&kernel_totals.wanted, memory_order_relaxed) ||
           subscriptions_want(TOPIC_KERNELS);
}

/*
 * Returns NULL if the call is too large for a class, or the track has no classes for this routine.
 */
ALWAYS_INLINE struct size_class *kernel_budget_find(const struct track *track,
                                                    const struct kernel_binding *binding,
                                                    const uintptr_t *arguments, bool may_be_fft)
{
    struct track_kernels *kernels = kernel_budget_tracks[track->number];
    if (!kernels)
        return NULL;
    struct size_class *classes = kernels->classes[binding->number];
    if (UNLIKELY(!classes))
        return NULL;
    uint64_t size;
    if (may_be_fft && !binding->routine.row)
        size = fftw_plans_size(&kernels->plans, arguments[0]);
    else
        size = routines_size(&binding->routine, arguments);
    if (UNLIKELY(size >> (KERNEL_SIZE_CLASSES - 1)))
        return NULL;
    return &classes[63 - __builtin_clzll(2 * size + 1)];
}

struct timed_kernel {
    const uintptr_t *arguments;
    const struct kernel_work *work;
    int64_t end_ticks;
    bool calls_kernels;
};

/*
 * Takes note of the call that is innermost on the track and is about to end, and begins its class's
 * next gap if the class is off. Returns whether the call belongs on the timeline.
 */
bool kernel_budget_note(struct track *track, struct kernel_binding *binding,
                        const struct timed_kernel *call);

/* An unwatched call has been recorded after all, under `node`, with an estimated time. */
void kernel_budget_note_found(struct track *track, struct size_class *class, uint32_t node);
