#include "analysis/lines/recent_lines.h"

#include "analysis/lines/line_times.h"
#include "common/map.h"

#include <math.h>

enum { MOST_RANKS = 64 };

struct line_sum {
    struct recent_line recent;
    double rank_s; /* on the rank that is being read */
};

struct sums {
    ARRAY(struct line_sum) lines;
    struct map places; /* maps a line to its index + 1 */
    double ranks;
    double useful_shares;
};

static bool add_time(struct sums *sums, const struct line_sample *cell, double time_s)
{
    uint64_t key = (uint64_t)cell->site->id;
    struct line_sum blank = {.recent.line = {.site = cell->site, .function = cell->function}};
    if (!map_get(&sums->places, key) &&
        !(ARRAY_PUSH(sums->lines, blank) && map_put(&sums->places, key, sums->lines.count)))
        return false;
    sums->lines.items[map_get(&sums->places, key) - 1].rank_s += time_s;
    return true;
}

static bool add_rank(struct sums *sums, const struct line_samples *times, double weight,
                     int64_t since_ns)
{
    double all_s = 0;
    FOR_EACH (cell, times->list) {
        double time_s =
            cell->time_s * line_sample_share_within(cell, (struct interval){since_ns, INT64_MAX});
        if (!cell->on_main_thread || !(time_s > 0))
            continue;
        all_s += time_s;
        if (cell->state != SAMPLE_COMMUNICATING && !add_time(sums, cell, time_s))
            return false;
    }
    if (!(all_s > 0))
        return true;
    sums->ranks += weight;
    FOR_EACH (sum, sums->lines) {
        double share = sum->rank_s / all_s;
        sums->useful_shares += weight * share;
        sum->recent.share += weight * share;
        if (share > sum->recent.largest_share) {
            sum->recent.largest_share = share;
            sum->recent.line.rank = times->rank;
        }
        sum->rank_s = 0;
    }
    return true;
}

static int largest_first(const void *left, const void *right)
{
    const struct recent_line *a = &((const struct line_sum *)left)->recent;
    const struct recent_line *b = &((const struct line_sum *)right)->recent;
    return ORDER(b->largest_share, a->largest_share) ?: ORDER(a->line.site->id, b->line.site->id);
}

bool recent_lines_find(struct recent_lines *recent, const struct user_lines *lines,
                       int64_t since_ns)
{
    const struct profile *profile = lines->profile;
    struct sums sums = {0};
    struct line_samples times = {0};
    rank_sample sample = {0};
    bool well = profile_choose_ranks(&sample, profile, MOST_RANKS, NULL);
    FOR_EACH (chosen, sample)
        well = well && line_times_read(&times, profile, &lines->own, chosen->rank->rank) &&
               (add_rank(&sums, &times, chosen->weight, since_ns) ||
                trace_out_of_memory(profile->trace));
    SORT(sums.lines, largest_first);
    *recent = (struct recent_lines){.useful_share =
                                        sums.ranks > 0 ? sums.useful_shares / sums.ranks : NAN};
    for (; recent->count < sums.lines.count && recent->count < MOST_RECENT_LINES; recent->count++) {
        recent->list[recent->count] = sums.lines.items[recent->count].recent;
        recent->list[recent->count].share /= sums.ranks;
    }
    free(sums.lines.items);
    map_free(&sums.places);
    free(sample.items);
    line_samples_free(&times);
    return well;
}
