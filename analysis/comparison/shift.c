#include "analysis/comparison/shift.h"

#include <math.h>
#include <stdlib.h>

/* Past this many pairs the normal curve is close, and errs towards wider intervals. */
enum { MOST_PAIRS_COUNTED = 400 };

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

double shift_median(struct measurements measurements)
{
    size_t count = measurements.count;
    if (!count)
        return NAN;
    qsort(measurements.values, count, sizeof(double), ascending);
    return (measurements.values[(count - 1) / 2] + measurements.values[count / 2]) / 2;
}

/* Approximates the chance that at most u pairs are out of order by the normal curve. */
static double normal_tail(size_t u, size_t pairs, size_t n, size_t m)
{
    return erfc(((double)pairs / 2 - (double)u - 0.5) / sqrt((double)(pairs * (n + m + 1)) / 6)) /
           2;
}

/*
 * For each u, `tail` gets the chance that at most u of the n x m pairs are out of order when there
 * is no true shift. The numbers of orderings are the coefficients of a Gaussian binomial, and exact
 * in a double.
 */
static void tabulate_tail(double *tail, size_t n, size_t m)
{
    size_t pairs = n * m;
    for (size_t u = 0; u <= pairs; u++) {
        if (pairs <= MOST_PAIRS_COUNTED)
            tail[u] = !u;
        else
            tail[u] = normal_tail(u, pairs, n, m);
    }
    if (pairs > MOST_PAIRS_COUNTED)
        return;
    for (size_t i = 1; i <= m; i++) {
        for (size_t u = pairs; u >= n + i; u--)
            tail[u] -= tail[u - n - i];
        for (size_t u = i; u <= pairs; u++)
            tail[u] += tail[u - i];
    }
    for (size_t u = 1; u <= pairs; u++)
        tail[u] += tail[u - 1];
    for (size_t u = 0; u <= pairs; u++)
        tail[u] /= tail[pairs];
}

bool shift_estimate(struct shift *shift, struct measurements before, struct measurements after,
                    double confidence)
{
    *shift = (struct shift){.before = shift_median(before),
                            .after = shift_median(after),
                            .low = NAN,
                            .high = NAN,
                            .confidence = NAN};
    if (before.count < 2 || after.count < 2)
        return true;
    size_t pairs = before.count * after.count;
    size_t cut = 0;
    double *differences = calloc(2 * pairs + 1, sizeof(double));
    if (!differences)
        return false;
    double *tail = differences + pairs;
    for (size_t i = 0; i < pairs; i++)
        differences[i] = after.values[i % after.count] - before.values[i / after.count];
    qsort(differences, pairs, sizeof(double), ascending);
    tabulate_tail(tail, before.count, after.count);
    while (2 * tail[cut + 1] <= 1 - confidence)
        cut++;
    shift->low = fmin(differences[cut], shift->after - shift->before);
    shift->high = fmax(differences[pairs - 1 - cut], shift->after - shift->before);
    shift->confidence = 1 - 2 * tail[cut];
    free(differences);
    return true;
}
