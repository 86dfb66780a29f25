#include "analysis/comparison/changes.h"

#include <math.h>

#define CONFIDENCE 0.95
/* A change counts only if it is this share of the runtime, or this much of an efficiency. */
#define SMALLEST_SHARE 0.01
/* Single runs give no interval to tell noise by, so their changes must be larger. */
#define SMALLEST_SHARE_UNREPEATED 0.05
/* An interval must be this share of the time away from 0, since a machine drifts by as much. */
#define MARGIN 0.005
/* Imports swing with the file cache, and lie outside the runtime. */
#define SMALLEST_IMPORT_CHANGE_S 0.1
/* A peak moves with the allocator's luck. */
#define SMALLEST_MEMORY_SHARE 0.1
#define SMALLEST_MEMORY_BYTES 16e6

static enum direction direction_of(const struct shift *shift, double size, double smallest)
{
    double margin = MARGIN * shift->before;
    if (isnan(size))
        return DIRECTION_UNKNOWN;
    if (!(fabs(size) >= smallest) || size == 0)
        return DIRECTION_SAME;
    if (shift->low <= margin && shift->high >= -margin)
        return DIRECTION_NOISE;
    if (size > 0)
        return DIRECTION_GREW;
    return DIRECTION_SHRANK;
}

static bool judge(struct change *change, const struct changes *changes, const struct runs *runs,
                  size_t value, double smallest)
{
    struct shift *shift = &change->shift;
    if (!shift_estimate(shift, runs_measure(runs, SIDE_BEFORE, changes->ranks, value),
                        runs_measure(runs, SIDE_AFTER, changes->ranks, value),
                        changes->each_confidence))
        return false;
    double size = change_size(change);
    change->direction = direction_of(shift, size, smallest);
    return true;
}

static double weight_of(const struct function_change *change)
{
    return fmax(fabs(change_size(&change->max)), fabs(change_size(&change->mean)));
}

static int most_changed_first(const void *left, const void *right)
{
    const struct function_change *a = left;
    const struct function_change *b = right;
    bool a_is_real = change_is_real(&a->max) || change_is_real(&a->mean),
         b_is_real = change_is_real(&b->max) || change_is_real(&b->mean);
    int order = ORDER(b_is_real, a_is_real) ?: ORDER(weight_of(b), weight_of(a));
    return order ?: ORDER(a->function, b->function);
}

/* Returns the smallest change of a figure that counts, in the figure's own unit. */
static double smallest_change(const struct runs *runs, int64_t ranks, size_t figure, double share,
                              double runtime_s)
{
    if (figure == FIGURE_RUNTIME || figure == FIGURE_IO)
        return share * runtime_s;
    if (figure >= FIGURE_MEMORY) {
        double before_bytes = shift_median(runs_measure(runs, SIDE_BEFORE, ranks, figure));
        return fmax(SMALLEST_MEMORY_SHARE * before_bytes, SMALLEST_MEMORY_BYTES);
    }
    if (figure == FIGURE_IMPORTS)
        return fmax(share * runtime_s, SMALLEST_IMPORT_CHANGE_S);
    return share;
}

bool changes_find(struct changes *changes, const struct runs *runs, int64_t ranks)
{
    struct measurements runtimes = runs_measure(runs, SIDE_BEFORE, ranks, FIGURE_RUNTIME);
    *changes =
        (struct changes){.ranks = ranks,
                         .runs_before = runtimes.count,
                         .runs_after = runs_measure(runs, SIDE_AFTER, ranks, FIGURE_RUNTIME).count};
    double runtime_s = shift_median(runtimes);
    double share = SMALLEST_SHARE_UNREPEATED;
    if (changes->runs_before > 1 && changes->runs_after > 1)
        share = SMALLEST_SHARE;
    bool well = true;
    for (size_t i = 0; i < runs->functions.count && well; i++) {
        double before_s =
            shift_median(runs_measure(runs, SIDE_BEFORE, ranks, runs_value_of(i, SPREAD_MAX)));
        double after_s =
            shift_median(runs_measure(runs, SIDE_AFTER, ranks, runs_value_of(i, SPREAD_MAX)));
        if (fmax(before_s, after_s) >= SMALLEST_SHARE * runtime_s)
            well =
                ARRAY_PUSH(changes->functions, (struct function_change){&runs->functions.items[i]});
    }

    /* Each of many comparisons is one more chance of a false alarm. I/O is among the functions. */
    double comparisons = FIGURE_IO + 2 * (double)changes->functions.count;
    changes->each_confidence = 1 - (1 - CONFIDENCE) / comparisons;
    for (size_t i = 0; i < COMPARED_FIGURES && well; i++) {
        double smallest = smallest_change(runs, ranks, i, share, runtime_s);
        well = judge(&changes->figures[i], changes, runs, i, smallest);
        changes->any |= change_is_real(&changes->figures[i]);
    }
    for (size_t i = 0; i < changes->functions.count && well; i++) {
        struct function_change *change = &changes->functions.items[i];
        size_t index = (size_t)(change->function - runs->functions.items);
        well = judge(&change->max, changes, runs, runs_value_of(index, SPREAD_MAX),
                     share * runtime_s) &&
               judge(&change->mean, changes, runs, runs_value_of(index, SPREAD_MEAN),
                     share * runtime_s);
        changes->any |= change_is_real(&change->max) || change_is_real(&change->mean);
    }
    SORT(changes->functions, most_changed_first);
    changes->has_enough_runs =
        changes->figures[FIGURE_RUNTIME].shift.confidence >= changes->each_confidence;
    return well;
}

bool changes_exceed(const struct changes *changes, double share)
{
    const struct change *runtime = &changes->figures[FIGURE_RUNTIME];
    return change_size(runtime) > share * runtime->shift.before && !(runtime->shift.low <= 0);
}
