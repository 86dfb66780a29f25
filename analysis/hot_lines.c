#include "analysis/hot_lines.h"

#include "common/map.h"

#include <math.h>

enum { MOST_RANKS = 8 };

/* A row's time is taken to be spread evenly from its first sample to its last. */
static double within_loop(const struct line_samples *samples, const struct line_sample *sample,
                          const void *context)
{
    const struct interval *loop = context;
    if (!line_sample_is_useful(sample) || user_line_imports(sample->site) ||
        (!sample->on_main_thread && user_line_sample_is_idle(samples, sample)))
        return 0;
    double first = (double)sample->first_ns, last = (double)sample->last_ns;
    return fmax(fmin(last, (double)loop->to_ns) - fmax(first, (double)loop->from_ns), 0) /
           fmax(last - first, 1);
}

static int longest_first(const void *left, const void *right)
{
    const struct hot_line *a = left, *b = right;
    return ORDER(b->line.time_s, a->line.time_s) ?: ORDER(a->line.site->id, b->line.site->id);
}

/* The slowest, and others evenly spaced. */
static size_t choose_ranks(const struct profile *profile, int64_t ranks[MOST_RANKS])
{
    size_t count = 0;
    if (profile->slowest)
        ranks[count++] = profile->slowest->rank;
    int64_t candidates = profile->ranks_present - (int64_t)count,
            places = MOST_RANKS - (int64_t)count, seen = 0;
    FOR_EACH (rank, profile->ranks)
        if (rank != profile->slowest && rank->state != RANK_MISSING && count < MOST_RANKS &&
            seen++ * places % candidates < places)
            ranks[count++] = rank->rank;
    return count;
}

void hot_lines_find(struct hot_lines *hot, struct user_lines *lines, const struct phases *phases)
{
    int64_t ranks[MOST_RANKS];
    size_t count = choose_ranks(lines->profile, ranks);
    struct interval loop = phases->steps ? phases->loop : INTERVAL_ALL;
    ARRAY(struct hot_line) all = {0};
    struct map places = {0}; /* index + 1 */
    for (size_t r = 0; r < count; r++) {
        user_line_list list = user_lines_list(lines, ranks[r], -1, within_loop, &loop);
        FOR_EACH (line, list) {
            uint64_t key = hash_text((uint64_t)line->site->line, line->site->file);
            if (!map_get(&places, key) &&
                !(ARRAY_PUSH(all, (struct hot_line){*line}) && map_put(&places, key, all.count))) {
                trace_out_of_memory(lines->profile->trace);
                break;
            }
            struct hot_line *sum = &all.items[map_get(&places, key) - 1];
            if (line->time_s > sum->line.time_s)
                sum->line = *line;
            sum->mean_s += line->time_s / (double)count;
            hot->total_s += line->time_s / (double)count;
        }
        free(list.items);
    }
    SORT(all, longest_first);
    for (; hot->count < all.count && hot->count < MOST_HOT_LINES; hot->count++) {
        hot->list[hot->count] = all.items[hot->count];
        user_lines_explain(lines, &hot->list[hot->count].line);
    }
    map_free(&places);
    free(all.items);
}
