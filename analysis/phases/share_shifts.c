#include "analysis/phases/share_shifts.h"

#include "analysis/lines/line_times.h"
#include "common/map.h"

#include <math.h>
#include <sys/param.h>

enum { BINS = 64, MOST_RANKS = 8 };
#define LEAST_DEVIATIONS 5 /* many lines and moments are tried, so one of them will be far out */

struct bins {
    double of[BINS];
};

struct rank_bins {
    struct interval interval;
    ARRAY(struct bins) lines;
    struct map places; /* maps a line to its index + 1 */
    struct bins all_s;
    struct bins samples;
};

struct shift {
    double deviations;
    int64_t at_ns;
};

double share_shifts_deviations(double before, double samples_before, double after,
                               double samples_after)
{
    double pooled =
        (before * samples_before + after * samples_after) / (samples_before + samples_after);
    return (after - before) /
           sqrt(pooled * (1 - pooled) * (1 / samples_before + 1 / samples_after));
}

static int64_t edge_ns(struct interval interval, int bin)
{
    return interval.from_ns + (interval.to_ns - interval.from_ns) / BINS * bin;
}

static void spread(struct bins *bins, struct interval interval, const struct line_sample *row,
                   double amount)
{
    double bin_ns = (double)(edge_ns(interval, 1) - interval.from_ns);
    double first = ((double)row->first_ns - (double)interval.from_ns) / bin_ns;
    for (int bin = (int)fmin(fmax(first, 0), BINS);
         bin < BINS && edge_ns(interval, bin) <= row->last_ns; bin++) {
        struct interval part = {edge_ns(interval, bin), edge_ns(interval, bin + 1)};
        bins->of[bin] += amount * line_sample_share_within(row, part);
    }
}

static bool add_cell(struct rank_bins *bins, const struct line_sample *cell)
{
    uint64_t key = (uint64_t)cell->site->id;
    if (!map_get(&bins->places, key) && !(ARRAY_PUSH(bins->lines, (struct bins){0}) &&
                                          map_put(&bins->places, key, bins->lines.count)))
        return false;
    spread(&bins->lines.items[map_get(&bins->places, key) - 1], bins->interval, cell, cell->time_s);
    spread(&bins->all_s, bins->interval, cell, cell->time_s);
    return true;
}

static bool read_rank(struct rank_bins *bins, const struct user_lines *lines, int64_t rank)
{
    struct line_samples rows = {0};
    bool well = line_samples_read(&rows, lines->profile, &lines->own, rank, false);
    FOR_EACH (row, rows.list)
        if (row->on_main_thread && row->state != SAMPLE_IN_CALLEE)
            spread(&bins->samples, bins->interval, row, (double)row->samples);
    well = well && line_times_read(&rows, lines->profile, &lines->own, rank);
    FOR_EACH (cell, rows.list)
        if (well && cell->on_main_thread)
            well = add_cell(bins, cell) || trace_out_of_memory(lines->profile->trace);
    line_samples_free(&rows);
    return well;
}

static void accumulate(struct bins *bins)
{
    for (int bin = 1; bin < BINS; bin++)
        bins->of[bin] += bins->of[bin - 1];
}

static double sum_after(const struct bins *accumulated, int bin)
{
    return accumulated->of[BINS - 1] - accumulated->of[bin];
}

static void try_splits(struct shift *best, struct rank_bins *bins)
{
    accumulate(&bins->all_s);
    accumulate(&bins->samples);
    FOR_EACH (line, bins->lines) {
        accumulate(line);
        for (int bin = 0; bin + 1 < BINS; bin++) {
            double before = line->of[bin] / bins->all_s.of[bin];
            double after = sum_after(line, bin) / sum_after(&bins->all_s, bin);
            double deviations = share_shifts_deviations(before, bins->samples.of[bin], after,
                                                        sum_after(&bins->samples, bin));
            if (isfinite(deviations) && deviations > best->deviations)
                *best = (struct shift){.deviations = deviations,
                                       .at_ns = edge_ns(bins->interval, bin + 1)};
        }
    }
}

int64_t share_shifts_find(const struct user_lines *lines, struct interval interval)
{
    struct shift best = {.deviations = LEAST_DEVIATIONS, .at_ns = INT64_MIN};
    rank_sample sample = {0};
    bool well = profile_choose_ranks(&sample, lines->profile, MOST_RANKS, NULL);
    for (size_t i = 0; i < sample.count && well; i++) {
        struct rank_bins bins = {.interval = interval};
        well = read_rank(&bins, lines, sample.items[i].rank->rank);
        try_splits(&best, &bins);
        free(bins.lines.items);
        map_free(&bins.places);
    }
    free(sample.items);
    return well ? best.at_ns : INT64_MIN;
}
