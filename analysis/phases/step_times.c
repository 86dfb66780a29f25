#include "analysis/phases/step_times.h"

#include <math.h>
#include <sys/param.h>

enum {
    WINDOW_NS = 250000000,
    SHORTEST_SIDE_NS = 2000000000,
    FEWEST_COUNTED_CALLS = 16, /* in a window, since a count knows no part of a call */
    FEWEST_WINDOWS = 5,        /* on either side of a change */
};
#define LEAST_GROWTH 1.1
#define STEADY_SPREAD 0.02 /* between the quartiles, as a share of the median */
                           /* If this share of the steps is on the timeline, its holes hide none. */
#define LISTED_SHARE 0.99

static bool lists_all_steps(const struct main_loop *loop)
{
    return (double)loop->starts.count >= LISTED_SHARE * (double)loop->steps;
}

static bool divide_timeline(step_windows *windows, const struct main_loop *loop)
{
    const int64_t *starts = loop->starts.items;
    bool has_all = lists_all_steps(loop);
    size_t first = 0;
    for (size_t end = 1; end < loop->starts.count; end++) {
        struct interval step = {starts[end - 1], starts[end]};
        bool is_broken = !has_all && interval_set_overlap_ns(&loop->holes, step) > 0;
        size_t last = is_broken ? end - 1 : end;
        bool ends_thinned = !has_all && end + 1 == loop->starts.count;
        if (!is_broken && !ends_thinned && starts[end] - starts[first] < WINDOW_NS)
            continue;
        if (starts[last] > starts[first]) {
            struct step_window window = {.interval = {starts[first], starts[last]},
                                         .step_s = (double)(starts[last] - starts[first]) / 1e9 /
                                                   (double)(last - first)};
            if (!ARRAY_PUSH(*windows, window))
                return false;
        }
        first = end;
    }
    return true;
}

/*
 * Returns the rarest of the counted nodes that are called the same whole number of times in each
 * step, or -1.
 */
static int64_t choose_counted_node(const struct rows *counts, const struct main_loop *loop,
                                   const struct rows *nodes)
{
    int64_t chosen = -1;
    for (size_t i = 0; i < counts->count; i++) {
        int64_t node = counts->numbers[CALL_TIMES_node][i];
        int64_t calls = nodes->numbers[NODES_calls][node];
        double in_step = (double)calls / (double)loop->steps;
        bool keeps_step = in_step > 0.5 && fabs(in_step - round(in_step)) < 1 - LISTED_SHARE &&
                          !(nodes->numbers[NODES_flags][node] & NODE_CALLS_ESTIMATED);
        if (keeps_step && (chosen < 0 || calls < nodes->numbers[NODES_calls][chosen]))
            chosen = node;
    }
    return chosen;
}

/* The first and the last cell may hold time outside the loop, or outside the counting. */
static bool divide_counts(step_windows *windows, const struct rows *counts, int64_t node,
                          double calls_in_step)
{
    int64_t *const *column = counts->numbers;
    int64_t from_ns = INT64_MIN;
    double calls = 0;
    for (size_t i = 0; i + 1 < counts->count; i++) {
        int64_t to_ns = column[CALL_TIMES_last_ns][i];
        if (column[CALL_TIMES_node][i] != node || column[CALL_TIMES_node][i + 1] != node)
            continue;
        if (from_ns == INT64_MIN) {
            from_ns = to_ns;
            continue;
        }
        calls += (double)column[CALL_TIMES_millicalls][i] / 1000;
        if (calls < FEWEST_COUNTED_CALLS || to_ns <= from_ns)
            continue;
        struct step_window window = {.interval = {from_ns, to_ns},
                                     .step_s = ((double)to_ns - (double)from_ns) / 1e9 / calls *
                                               calls_in_step};
        if (!ARRAY_PUSH(*windows, window))
            return false;
        from_ns = to_ns;
        calls = 0;
    }
    return true;
}

bool step_times_find(step_windows *windows, const struct main_loop *loop,
                     const struct rank_timeline *timeline, int64_t rank)
{
    struct trace *trace = timeline->profile->trace;
    const struct rows *nodes = &timeline->nodes;
    struct rows counts = {0};
    bool well = true;
    if (!lists_all_steps(loop) && trace_rank_rows(trace, TABLE_CALL_TIMES, rank))
        well = trace_read_rank(trace, TABLE_CALL_TIMES, rank, &counts) &&
               trace_check_range(trace, TABLE_CALL_TIMES, &counts, CALL_TIMES_node, 0,
                                 (int64_t)nodes->count);
    int64_t node = -1;
    if (well)
        node = choose_counted_node(&counts, loop, nodes);
    if (node >= 0)
        well =
            divide_counts(windows, &counts, node,
                          round((double)nodes->numbers[NODES_calls][node] / (double)loop->steps));
    else if (well)
        well = divide_timeline(windows, loop);
    rows_free(&counts);
    return well || trace_out_of_memory(trace);
}

double step_times_mean_since_s(const step_windows *windows, int64_t since_ns)
{
    double time_s = 0;
    double steps = 0;
    FOR_EACH (window, *windows) {
        double length_s = (double)(window->interval.to_ns - window->interval.from_ns) / 1e9;
        if (window->interval.to_ns > since_ns) {
            time_s += length_s;
            steps += length_s / window->step_s;
        }
    }
    return steps > 0 ? time_s / steps : NAN;
}

struct quartiles {
    double lower_s;
    double median_s;
    double upper_s;
};

static int ascending(const void *left, const void *right)
{
    return ORDER(*(const double *)left, *(const double *)right);
}

static struct quartiles find_quartiles(const struct step_window *first,
                                       const struct step_window *end, double *scratch)
{
    size_t count = (size_t)(end - first);
    for (size_t i = 0; i < count; i++)
        scratch[i] = first[i].step_s;
    qsort(scratch, count, sizeof *scratch, ascending);
    return (struct quartiles){.lower_s = scratch[count / 4],
                              .median_s = scratch[count / 2],
                              .upper_s = scratch[count - 1 - count / 4]};
}

/*
 * The level is a median of neighbours, so that one long step, such as a checkpoint's, moves
 * nothing.
 */
static double level_at(const struct step_window *first, const struct step_window *end,
                       const struct step_window *window)
{
    double before_s = window > first ? window[-1].step_s : window[1].step_s;
    double after_s = window + 1 < end ? window[1].step_s : window[-1].step_s;
    return log(fmax(fmin(before_s, after_s), fmin(fmax(before_s, after_s), window->step_s)));
}

/*
 * Returns the first window after the split at which the later steps exceed the earlier most
 * clearly.
 */
static const struct step_window *find_split(const struct step_window *first,
                                            const struct step_window *end)
{
    double all = 0;
    for (const struct step_window *window = first; window < end; window++)
        all += level_at(first, end, window);
    const struct step_window *best = NULL;
    double best_score = 0;
    double earlier = 0;
    for (const struct step_window *split = first + 1; split < end; split++) {
        earlier += level_at(first, end, split - 1);
        double before = (double)(split - first);
        double after = (double)(end - split);
        double score = ((all - earlier) / after - earlier / before) * sqrt(before * after);
        if (score > best_score) {
            best = split;
            best_score = score;
        }
    }
    return best;
}

static bool is_long_enough(const struct step_window *first, const struct step_window *end)
{
    return end - first >= FEWEST_WINDOWS &&
           end[-1].interval.to_ns - first->interval.from_ns >= SHORTEST_SIDE_NS;
}

static bool is_steady(struct quartiles steps)
{
    return steps.upper_s - steps.lower_s <= STEADY_SPREAD * steps.median_s;
}

static bool measure_change(struct step_change *change, const struct step_window *first,
                           const struct step_window *split, const struct step_window *end,
                           double *scratch)
{
    if (!split || !is_long_enough(first, split) || !is_long_enough(split, end))
        return false;
    struct quartiles before = find_quartiles(first, split, scratch);
    struct quartiles after = find_quartiles(split, end, scratch);
    struct quartiles latest = find_quartiles(end - FEWEST_WINDOWS, end, scratch);
    bool stands_out = after.lower_s > before.median_s && after.median_s > before.upper_s &&
                      latest.median_s > before.median_s;
    *change = (struct step_change){.before = {first->interval.from_ns, split[-1].interval.to_ns},
                                   .after = {split->interval.from_ns, end[-1].interval.to_ns},
                                   .before_s = before.median_s,
                                   .after_s = after.median_s,
                                   .is_steady = is_steady(before) && is_steady(after),
                                   .is_clear = stands_out &&
                                               after.median_s >= LEAST_GROWTH * before.median_s};
    return after.median_s > before.median_s;
}

static const struct step_window *window_from(const step_windows *windows, int64_t ns)
{
    FOR_EACH (window, *windows)
        if (window->interval.from_ns / 2 + window->interval.to_ns / 2 >= ns)
            return window;
    return NULL;
}

bool step_times_change_at(struct step_change *change, const step_windows *windows, int64_t from_ns,
                          int64_t at_ns)
{
    double *scratch = calloc(windows->count + 1, sizeof *scratch);
    bool has_grown = scratch && measure_change(change, window_from(windows, from_ns),
                                               window_from(windows, at_ns),
                                               windows->items + windows->count, scratch);
    free(scratch);
    return has_grown;
}

int step_times_find_changes(const step_windows *windows,
                            struct step_change changes[MOST_STEP_CHANGES])
{
    double *scratch = calloc(windows->count + 1, sizeof *scratch);
    if (!scratch)
        return -1;
    int count = 0;
    for (size_t length = windows->count;
         length >= (size_t)2 * FEWEST_WINDOWS && count < MOST_STEP_CHANGES; length /= 2) {
        const struct step_window *end = windows->items + windows->count;
        const struct step_window *split = find_split(end - length, end);
        if (measure_change(&changes[count], end - length, split, end, scratch) &&
            changes[count].is_clear)
            count++;
    }
    free(scratch);
    return count;
}
