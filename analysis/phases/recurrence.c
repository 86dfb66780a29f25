#include "analysis/phases/recurrence.h"

#include <math.h>

#define LONGEST_STEP 4  /* a step counts for at most so many times the median */
#define DETACHED_STEP 3 /* a call so many medians from the rest is not the loop's */

typedef int64_t spacing(const struct recurrence *node, size_t call);

static int64_t period_after(const struct recurrence *node, size_t call)
{
    return node->calls.items[call + 1].from_ns - node->calls.items[call].from_ns;
}

static int ascending(const void *left, const void *right)
{
    return ORDER(*(const int64_t *)left, *(const int64_t *)right);
}

/* The strides are irregular, since a regular one could always meet the same call of a step. */
static int64_t median_of(const struct recurrence *node, spacing *after)
{
    int64_t values[255];
    size_t count = node->calls.count - 1;
    size_t taken = MIN(count, COUNT_OF(values));
    for (size_t i = 0; i < taken; i++)
        values[i] = after(node, i * count / taken + i * i / 3 % (count / taken));
    qsort(values, taken, sizeof *values, ascending);
    return values[(taken - 1) / 2];
}

int64_t recurrence_median_gap_ns(const struct recurrence *node)
{
    return median_of(node, recurrence_gap_after);
}

/*
 * Returns the second longest gap away from the ends, such as that of an output in every tenth step.
 */
static int64_t recurring_gap(const struct recurrence *node)
{
    int64_t longest_ns = 0;
    int64_t second_ns = 0;
    size_t count = node->calls.count - 1;
    for (size_t i = count / 10 + 1; i + count / 10 + 1 < count; i++) {
        int64_t gap_ns = recurrence_gap_after(node, i);
        second_ns = MAX(second_ns, MIN(gap_ns, longest_ns));
        longest_ns = MAX(longest_ns, gap_ns);
    }
    return second_ns;
}

double recurrence_usual_gap_limit_ns(const struct recurrence *node)
{
    return fmax(DETACHED_STEP * (double)median_of(node, period_after),
                2 * (double)recurring_gap(node));
}

/* A gap that touches a hole may hide any number of calls, and sets none apart. */
static double certain_gap_after(const struct recurrence *node, size_t call)
{
    if (recurrence_hidden_after(node, call))
        return 0;
    return (double)recurrence_gap_after(node, call);
}

void recurrence_measure(struct recurrence *node)
{
    node->regular_ns = 0;
    node->first = 0;
    node->end = 0;
    if (node->calls.count < FEWEST_STEPS)
        return;
    size_t count = node->calls.count - 1;
    double median_ns = (double)median_of(node, period_after);
    double detached_ns = recurrence_usual_gap_limit_ns(node);
    /* Several calls in a row are left out only for a gap of half the loop's length. */
    double far_ns = fmax(detached_ns, (double)count * median_ns / 2);
    node->end = node->calls.count;
    for (size_t i = 0; i <= count / 10; i++) {
        double first_limit_ns = far_ns;
        if (i == node->first)
            first_limit_ns = detached_ns;
        if (certain_gap_after(node, i) > first_limit_ns)
            node->first = i + 1;
        double last_limit_ns = far_ns;
        if (count - i + 1 == node->end)
            last_limit_ns = detached_ns;
        if (certain_gap_after(node, count - i - 1) > last_limit_ns)
            node->end = count - i;
    }
    if (node->end - node->first < FEWEST_STEPS)
        return;
    double longest_ns = LONGEST_STEP * median_ns;
    node->regular_ns = median_ns;
    for (size_t i = node->first; i + 1 < node->end; i++) {
        double hidden_ns = (double)recurrence_hidden_after(node, i);
        node->regular_ns += hidden_ns + MIN((double)period_after(node, i) - hidden_ns, longest_ns);
    }
}

void recurrence_join_evenly(struct recurrence *node, size_t count)
{
    struct interval *calls = node->calls.items;
    size_t all = node->calls.count;
    /* Across a hole, the joined calls need not be those of one step, but they are as many. */
    if (node->whole_count) {
        size_t group = MAX(node->whole_count / count, 1);
        node->whole_count = count;
        count = MIN(MAX(all / group, FEWEST_STEPS), MIN(all, count));
    }
    for (size_t i = 0; i < count; i++)
        calls[i] = (struct interval){calls[i * all / count].from_ns,
                                     calls[(i + 1) * all / count - 1].to_ns};
    node->calls.count = count;
}
