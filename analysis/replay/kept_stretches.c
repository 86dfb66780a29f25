#include "analysis/replay/kept_stretches.h"

#include "analysis/timeline/holes.h"

#include <sys/param.h>

/* The two sides of a wait may end as far apart as the shortest stall, divided by this. */
enum { MARGIN_DIVISOR = 8 };

enum piece_kind {
    PIECE_SKIPPED,
    PIECE_UNCOUNTED, /* is replayed, but nothing that is found in it counts */
    PIECE_EXACT,
    PIECE_SAMPLE, /* stands for more than itself */
};

struct piece {
    int64_t until_ns;
    enum piece_kind kind;
    size_t window; /* of a sample: the number of the holes before it */
};

struct window_sums {
    double sampled_ns;
    double further_ns; /* the further time for which its samples stand */
};

struct plan {
    interval_set holes;
    interval_set stalls;
    interval_set stall_ends;
    interval_set quiet;   /* the stalls of the busiest thread, for which no sample has to stand */
    interval_set samples; /* within the windows */
    ARRAY(int64_t) edges;
    ARRAY(struct piece) pieces;
    struct window_sums *windows;
};

static bool add_stalls(struct plan *plan, struct trace *trace, const struct thread *thread)
{
    struct rows rows = {0};
    bool well = holes_read_stalls(&plan->stalls, trace, thread) &&
                trace_read_rank(trace, TABLE_STALLS, thread->rank, &rows);
    for (size_t i = 0; i < rows.count && well; i++) {
        int64_t end_ns = rows.numbers[STALLS_end_ns][i];
        int64_t margin_ns = MAX(rows.numbers[STALLS_shortest_ns][i], 0) / MARGIN_DIVISOR;
        if (rows.numbers[STALLS_thread][i] == thread->number)
            well = ARRAY_PUSH(plan->stall_ends,
                              (struct interval){end_ns - margin_ns, end_ns + margin_ns + 1});
    }
    interval_set_merge(&plan->stall_ends);
    rows_free(&rows);
    return well;
}

static bool read_threads(struct plan *plan, const float *weights, struct trace *trace)
{
    thread_list threads = {0};
    struct thread busiest = {0};
    int64_t most_dropped = 0;
    bool well = true;
    for (int64_t rank = 0; rank < trace->facts.ranks && well; rank++) {
        if (weights && !weights[rank])
            continue;
        well = events_list_threads(trace, rank, &threads);
        FOR_EACH (thread, threads) {
            if (!well || !replay_covers(thread))
                continue;
            well = holes_read(&plan->holes, trace, thread) && add_stalls(plan, trace, thread);
            int64_t dropped = holes_count_events(trace, rank, thread->number);
            if (dropped > most_dropped) {
                most_dropped = dropped;
                busiest = *thread;
            }
        }
    }
    free(threads.items);
    return well && (!most_dropped || holes_read_stalls(&plan->quiet, trace, &busiest));
}

static int ascending(const void *left, const void *right)
{
    return ORDER(*(const int64_t *)left, *(const int64_t *)right);
}

/*
 * A window reaches from the end of one event to that of another, so it holds its first wait whole,
 * and no wait can stand for more time than the window does.
 */
static bool place_samples(struct plan *plan, double share)
{
    for (size_t hole = 1; hole < plan->holes.count; hole++) {
        int64_t from_ns = plan->holes.items[hole - 1].to_ns;
        int64_t length_ns = (int64_t)(share * (double)(plan->holes.items[hole].from_ns - from_ns));
        if (!ARRAY_PUSH(plan->samples, (struct interval){from_ns, from_ns + length_ns}))
            return false;
    }
    return true;
}

static bool add_edges(struct plan *plan, const interval_set *set)
{
    FOR_EACH (interval, *set)
        if (!ARRAY_PUSH(plan->edges, interval->from_ns) ||
            !ARRAY_PUSH(plan->edges, interval->to_ns))
            return false;
    return true;
}

/* What comes before the first hole and after the last holds start-up and shutdown, and no sample.
 */
static enum piece_kind kind_at(const struct plan *plan, int64_t ns)
{
    if (ns < plan->holes.items[0].from_ns || ns >= plan->holes.items[plan->holes.count - 1].to_ns ||
        interval_set_holds(&plan->stall_ends, ns) || interval_set_holds(&plan->quiet, ns))
        return PIECE_EXACT;
    if (interval_set_holds(&plan->samples, ns))
        return PIECE_SAMPLE;
    if (interval_set_holds(&plan->stalls, ns))
        return PIECE_UNCOUNTED;
    return PIECE_SKIPPED;
}

/* Cuts the run into pieces, and shares the time that does not count among the samples beside it. */
static bool cut_pieces(struct plan *plan)
{
    struct window_sums *last = NULL;
    double uncounted_ns = 0;
    for (size_t i = 0; i + 1 < plan->edges.count; i++) {
        int64_t from_ns = plan->edges.items[i];
        struct piece piece = {.until_ns = plan->edges.items[i + 1], .kind = kind_at(plan, from_ns)};
        double length_ns = (double)(piece.until_ns - from_ns);
        if (piece.until_ns == from_ns)
            continue;
        if (piece.kind == PIECE_SAMPLE) {
            piece.window = (size_t)(interval_set_from(&plan->holes, from_ns) - plan->holes.items);
            struct window_sums *window = &plan->windows[piece.window];
            window->sampled_ns += length_ns;
            window->further_ns += uncounted_ns / 2;
            if (last)
                last->further_ns += uncounted_ns / 2;
            else
                window->further_ns += uncounted_ns / 2;
            uncounted_ns = 0;
            last = window;
        } else if (piece.kind != PIECE_EXACT || (interval_set_holds(&plan->holes, from_ns) &&
                                                 !interval_set_holds(&plan->quiet, from_ns))) {
            uncounted_ns += length_ns;
        }
        if (!ARRAY_PUSH(plan->pieces, piece))
            return false;
    }
    if (last)
        last->further_ns += uncounted_ns;
    return true;
}

static double scale_of(const struct plan *plan, const struct piece *piece)
{
    const struct window_sums *window = &plan->windows[piece->window];
    switch (piece->kind) {
    case PIECE_SKIPPED:
        return STRETCH_SKIPPED;
    case PIECE_UNCOUNTED:
        return 0;
    case PIECE_SAMPLE:
        return 1 + window->further_ns / window->sampled_ns;
    default:
        return 1;
    }
}

static bool add_stretch(stretch_list *stretches, struct stretch stretch)
{
    if (stretches->count && stretches->items[stretches->count - 1].scale == stretch.scale)
        stretches->count--;
    return ARRAY_PUSH(*stretches, stretch);
}

static bool make_stretches(stretch_list *stretches, double *share, struct plan *plan,
                           double window_share)
{
    plan->windows = calloc(plan->holes.count + 1, sizeof *plan->windows);
    bool well = plan->windows && place_samples(plan, window_share);
    const interval_set *sets[] = {&plan->holes, &plan->stalls, &plan->stall_ends, &plan->quiet,
                                  &plan->samples};
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        well = well && add_edges(plan, sets[i]);
    SORT(plan->edges, ascending);
    if (!well || !plan->edges.count || !cut_pieces(plan))
        return false;
    well = add_stretch(stretches, (struct stretch){plan->edges.items[0], 1});
    FOR_EACH (piece, plan->pieces)
        well = well &&
               add_stretch(stretches, (struct stretch){piece->until_ns, scale_of(plan, piece)});
    double sampled_ns = 0;
    double further_ns = 0;
    for (size_t i = 0; i < plan->holes.count; i++) {
        sampled_ns += plan->windows[i].sampled_ns;
        further_ns += plan->windows[i].further_ns;
    }
    *share = sampled_ns / MAX(sampled_ns + further_ns, 1);
    return well && add_stretch(stretches, (struct stretch){INT64_MAX, 1});
}

bool kept_stretches_choose(stretch_list *stretches, double *share, struct trace *trace,
                           struct kept_request request)
{
    struct plan plan = {0};
    bool well =
        read_threads(&plan, request.weights, trace) &&
        (!plan.holes.count || make_stretches(stretches, share, &plan, request.window_share));
    free(plan.holes.items);
    free(plan.stalls.items);
    free(plan.stall_ends.items);
    free(plan.quiet.items);
    free(plan.samples.items);
    free(plan.edges.items);
    free(plan.pieces.items);
    free(plan.windows);
    return well || trace_out_of_memory(trace);
}
