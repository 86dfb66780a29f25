#include "analysis/phases/step_times.h"

#include <math.h>
#include <sys/param.h>

enum {
    WINDOW_NS = 250000000,
    SHORTEST_SIDE_NS = 2000000000,
    FEWEST_WINDOWS = 5, /* on either side of a change */
};
#define LEAST_GROWTH 1.1
#define STEADY_SPREAD 0.02 /* between the quartiles, as a share of the median */
#define LISTED_SHARE 0.99  /* of the steps: with so many on the timeline, its holes hide none */

bool step_times_divide(step_windows *windows, const struct main_loop *loop)
{
    const int64_t *starts = loop->starts.items;
    bool has_all = (double)loop->starts.count >= LISTED_SHARE * (double)loop->steps;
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

/* A median of neighbours, so that one long step, such as a checkpoint's, moves nothing. */
static double level_at(const struct step_window *first, const struct step_window *end,
                       const struct step_window *window)
{
    double before_s = window > first ? window[-1].step_s : window[1].step_s;
    double after_s = window + 1 < end ? window[1].step_s : window[-1].step_s;
    return log(fmax(fmin(before_s, after_s), fmin(fmax(before_s, after_s), window->step_s)));
}

/* The first window after the split at which the later steps exceed the earlier most clearly. */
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

static bool find_change(struct step_change *change, const struct step_window *first,
                        const struct step_window *end, double *scratch)
{
    const struct step_window *split = find_split(first, end);
    if (!split || !is_long_enough(first, split) || !is_long_enough(split, end))
        return false;
    struct quartiles before = find_quartiles(first, split, scratch);
    struct quartiles after = find_quartiles(split, end, scratch);
    struct quartiles latest = find_quartiles(end - FEWEST_WINDOWS, end, scratch);
    *change = (struct step_change){.before = {first->interval.from_ns, split[-1].interval.to_ns},
                                   .after = {split->interval.from_ns, end[-1].interval.to_ns},
                                   .before_s = before.median_s,
                                   .after_s = after.median_s,
                                   .is_steady = is_steady(before) && is_steady(after)};
    return after.median_s >= LEAST_GROWTH * before.median_s && after.lower_s > before.median_s &&
           after.median_s > before.upper_s && latest.median_s > before.median_s;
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
        if (find_change(&changes[count], end - length, end, scratch))
            count++;
    }
    free(scratch);
    return count;
}
