#include "sources/blas/kernel_budget.h"

#include "lib/process/clock.h"
#include "lib/process/guard.h"
#include "lib/record/budget/budget.h"
#include "lib/record/tracks/counters.h"
#include "lib/settings/settings.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    /* Until a process has timed so many, its kernels are not what has used the budget up. */
    FEWEST_TIMED_CALLS = 150000,
    BATCH_CALLS = 256,   /* a class is reviewed after so many timed calls */
    FEWEST_CALLS = 4096, /* a class stays on until it has had so many */
    /* A class also stays on unless it takes one part in so many of the budget. */
    NOTABLE_ONE_PART_IN = 40,

    /* The mean gap is one part in so many of the class's calls so far, within two bounds. */
    GAP_ONE_PART_IN = 1024,
    SHORTEST_GAP = 32,
    LONGEST_GAP = 1024,
    /* The first calls after a gap find our code cold, and so take too long to stand for others. */
    WARM_UP_CALLS = 2,

    /* A call is slow if it takes so many times the usual, and this much more. */
    SLOW_FACTOR = 8,
    SLOW_MARGIN_NS = 2000,
    /* A slow call counts for no more in a review, since the thread may just have lost its core. */
    MOST_EXCESS_NS = 100000,
    REMEMBERED_BATCHES = 64,

    /* What a timed call costs in all, with its place on the timeline and in the trace. */
    TIMED_CALL_NS = 150,
    GATE_NS = 15,
};

struct track_kernels *kernel_budget_tracks[TRACKS_MOST];
static _Atomic int64_t timed_calls;

/* Where samples give all times, a caller has no time of its own to give up to an estimate. */
bool kernel_budget_applies(void)
{
    return budget_is_limited() && (settings.mode & (MODE_TRACE | MODE_SAMPLE)) != MODE_SAMPLE &&
           settings.flops != FLOPS_EMULATED;
}

/* The memory is left, since a thread of the parent's may have been changing it. */
void kernel_budget_leave_parent(void)
{
    timed_calls = 0;
    for (size_t i = 0; i < COUNT_OF(kernel_budget_tracks); i++)
        if (kernel_budget_tracks[i])
            kernel_budget_tracks[i] = NULL;
}

static void add_classes(const struct track *track, const struct kernel_binding *binding)
{
    GUARD_SCOPE();
    struct track_kernels **kernels = &kernel_budget_tracks[track->number];
    if (!*kernels)
        *kernels = calloc(1, sizeof **kernels);
    if (!*kernels)
        return;
    (*kernels)->random += (uint64_t)clock_ticks();
    struct size_class *classes = calloc(KERNEL_SIZE_CLASSES, sizeof *classes);
    for (int i = 0; classes && i < KERNEL_SIZE_CLASSES; i++)
        classes[i].slow_ticks = SLOW_FACTOR * clock_ticks_in(SPOOL_TINY_KERNEL_NS);
    (*kernels)->classes[binding->number] = classes;
}

static struct size_class *class_of(const struct track *track, const struct kernel_binding *binding,
                                   const uintptr_t *arguments)
{
    const struct track_kernels *kernels = kernel_budget_tracks[track->number];
    if (UNLIKELY(!kernels || !kernels->classes[binding->number]))
        add_classes(track, binding);
    return kernel_budget_find(track, binding, arguments, true);
}

static struct spool_unwatched *row_for(const struct track *track, uint32_t node, uint32_t caller)
{
    struct map *rows = &kernel_budget_tracks[track->number]->rows;
    uint64_t key = (uint64_t)node << 32 | caller;
    uint32_t offset = (uint32_t)map_get(rows, key);
    if (offset)
        return spool_at(offset);
    GUARD_SCOPE();
    struct spool_unwatched *row =
        spool_allocate_published(sizeof *row, track->number, CHUNK_REFERENCED);
    if (!row || !map_put(rows, key, spool_offset(row)))
        return NULL;
    row->node = node;
    row->caller = caller;
    row->next = spool->unwatched_kernels;
    while (!atomic_compare_exchange_weak(&spool->unwatched_kernels, &row->next, spool_offset(row)))
        continue;
    return row;
}

/* The innermost call stands for `calls` others, each of which took `ticks`. */
static void add_unwatched(struct track *track, const struct kernel_work *work, int64_t calls,
                          int64_t ticks)
{
    struct spool_unwatched *row = row_for(track, track->top->node, track->top[-1].node);
    if (!row) {
        spool->lost_calls += calls;
        spool_note(SHORTFALL_CALLS_LOST);
        return;
    }
    row->calls += calls;
    row->ticks += calls * ticks;
    if (!spool->init_ticks)
        row->startup_ticks += calls * ticks;
    if (work->flops > 0) {
        struct spool_node *node = spool_at(row->node);
        counters_add_model(track, node, calls * work->flops);
        node->bytes += calls * work->bytes;
    }
}

/* Gaps are random, so that they cannot keep step with a loop of the program's. */
static int32_t choose_gap(const struct track *track, const struct size_class *class)
{
    uint64_t *random = &kernel_budget_tracks[track->number]->random;
    *random = hash_add(*random, (uint64_t) class->calls);
    uint32_t mean = (uint32_t)MIN(MAX(class->calls / GAP_ONE_PART_IN, SHORTEST_GAP), LONGEST_GAP);
    return (int32_t)(mean / 2 + (uint32_t)(*random >> 32) % mean);
}

static bool is_tiny(const struct size_class *class)
{
    return class->usual_ticks < clock_ticks_in(SPOOL_TINY_KERNEL_NS) &&
           class->recent_excess_ticks <= class->recent_ticks / 2;
}

/* Ends a batch. Returns whether the class is to be off. */
static bool review(struct size_class *class, bool was_off, int64_t now_ticks)
{
    int64_t timed = was_off ? BATCH_CALLS * (1 + WARM_UP_CALLS) : BATCH_CALLS;
    int64_t calls = timed + class->batch_unwatched;
    int64_t unwatched_ns = class->needs_shortcut ? SPOOL_UNWATCHED_KERNEL_NS : GATE_NS;
    int64_t cost_ticks =
        clock_ticks_in(timed * TIMED_CALL_NS + class->batch_unwatched * unwatched_ns);
    double allowed_ticks =
        (double)(now_ticks - class->batch_start_ticks) * (double)settings.overhead_ppm / 1e6;
    bool is_hot = class->calls >= FEWEST_CALLS &&
                  (double)cost_ticks > allowed_ticks / NOTABLE_ONE_PART_IN &&
                  timed_calls >= FEWEST_TIMED_CALLS;
    class->needs_shortcut =
        (double)clock_ticks_in(calls * GATE_NS) > allowed_ticks / NOTABLE_ONE_PART_IN;
    budget_spend(cost_ticks);
    timed_calls += timed;
    class->usual_ticks = class->batch_ticks / BATCH_CALLS;
    class->slow_ticks = SLOW_FACTOR * class->usual_ticks + clock_ticks_in(SLOW_MARGIN_NS);
    class->recent_ticks -= class->recent_ticks / REMEMBERED_BATCHES;
    class->recent_excess_ticks -= class->recent_excess_ticks / REMEMBERED_BATCHES;
    class->batch_calls = 0;
    class->batch_ticks = 0;
    class->batch_unwatched = 0;
    class->batch_start_ticks = now_ticks;
    return is_tiny(class) && (was_off || (is_hot && budget_is_exceeded()));
}

static void begin_gap(const struct track *track, struct kernel_binding *binding,
                      struct size_class *class)
{
    struct track_kernels *kernels = kernel_budget_tracks[track->number];
    void *forwarder = binding->forwarder;
    if (binding->forward == forwarder)
        atomic_compare_exchange_strong(&binding->forward, &forwarder, binding->gate);
    class->gap = choose_gap(track, class);
    int32_t *countdowns = NULL;
    if (class->needs_shortcut && !class->calls_kernels)
        countdowns = shortcuts_open(binding, track, &kernels->countdowns);
    if (countdowns) {
        class->shortcut_left = &countdowns[class - kernels->classes[binding->number]];
        *class->shortcut_left = class->gap;
    } else {
        class->left = class->gap;
    }
}

static void end_gap(struct size_class *class)
{
    int32_t *left = class->shortcut_left;
    if (!left)
        left = &class->left;
    class->unwatched = class->gap - *left;
    *left = 0;
    class->shortcut_left = NULL;
}

bool kernel_budget_note(struct track *track, struct kernel_binding *binding,
                        const struct timed_kernel *call)
{
    struct size_class *class = class_of(track, binding, call->arguments);
    if (!class)
        return true;
    int64_t ticks = call->end_ticks - track->top->start_ticks;
    bool is_slow = ticks > class->slow_ticks;
    bool was_off = class->gap;
    bool is_listed = !was_off || ticks >= clock_ticks_in(SPOOL_TINY_KERNEL_NS);
    class->calls++;
    if (was_off) {
        if (!class->warm_ups)
            end_gap(class);
        if (class->warm_ups++ < WARM_UP_CALLS)
            return is_listed;
        add_unwatched(track, call->work, class->unwatched, is_slow ? class->usual_ticks : ticks);
        class->calls += class->unwatched;
        class->batch_unwatched += class->unwatched;
        class->warm_ups = 0;
        class->gap = 0;
    }
    class->calls_kernels |= call->calls_kernels;
    class->batch_ticks += MIN(ticks, class->slow_ticks);
    class->recent_ticks += MIN(ticks, class->slow_ticks);
    bool is_off = was_off;
    if (UNLIKELY(is_slow)) {
        class->recent_excess_ticks +=
            MIN(ticks - class->slow_ticks, clock_ticks_in(MOST_EXCESS_NS));
        is_off = was_off && is_tiny(class);
    }
    if (UNLIKELY(++class->batch_calls == BATCH_CALLS))
        is_off = review(class, was_off, call->end_ticks);
    if (is_off)
        begin_gap(track, binding, class);
    return is_listed;
}

void kernel_budget_note_found(struct track *track, struct size_class *class, uint32_t node)
{
    /* The call has been counted, so the gap gets its place back. */
    class->left++;
    row_for(track, node, track->top->node);
}
