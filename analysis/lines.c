#include "analysis/lines.h"

#include "common/map.h"

#include <math.h>
#include <stdlib.h>

struct merging {
    struct lines *lines;
    const struct profile *profile;
    bool with_shares;
    struct map by_place; /* index + 1, in the list for its kind */
    double *function_mean_s;
};

static struct line_profile *line_of(struct merging *merging, const struct rows *rows, size_t i)
{
    const struct profile *profile = merging->profile;
    const struct function_profile *function = &profile->functions[rows->numbers[LINES_function][i]];
    int64_t source = rows->numbers[LINES_source][i], number = rows->numbers[LINES_line][i];
    bool is_site = function->kind == FUNCTION_MPI || function->kind == FUNCTION_KERNEL;
    line_list *list = is_site ? &merging->lines->sites : &merging->lines->timed;
    uint64_t key = hash_add(hash_add((uint64_t)function->id, (uint64_t)number),
                            is_site ? (uint64_t)source : 0);
    if (!map_get(&merging->by_place, key)) {
        struct line_profile line = {function,
                                    source < 0 ? function->file : profile->functions[source].file,
                                    .line = number, .min_s = INFINITY, .max_s = -1};
        if (!ARRAY_PUSH(*list, line) || !map_put(&merging->by_place, key, list->count) ||
            (merging->with_shares && !(list->items[list->count - 1].shares =
                                           calloc(profile->ranks.count, sizeof *line.shares))))
            return NULL;
    }
    struct line_profile *line = &list->items[map_get(&merging->by_place, key) - 1];
    if (source >= 0 && !is_site && (!line->text || !line->text[0]))
        line->text = profile->functions[source].name;
    return line;
}

static bool add_rank(struct merging *merging, size_t position, struct rows *rows)
{
    const struct profile *profile = merging->profile;
    struct trace *trace = profile->trace;
    int64_t rank = profile->ranks.items[position].rank, functions = trace->rows[TABLE_FUNCTIONS];
    if (!profile_read(profile, TABLE_LINES, rank, rows) ||
        !trace_check_range(trace, TABLE_LINES, rows, LINES_function, 0, functions) ||
        !trace_check_range(trace, TABLE_LINES, rows, LINES_source, -1, functions))
        return false;
    for (size_t i = 0; i < rows->count; i++) {
        struct line_profile *line = line_of(merging, rows, i);
        if (!line)
            return trace_out_of_memory(trace);
        struct line_share share = {rows->numbers[LINES_hits][i], rows->numbers[LINES_time_ns][i]};
        double time_s = (double)share.time_ns / 1e9;
        line->hits += share.hits;
        line->ranks_seen++;
        line->min_s = fmin(line->min_s, time_s);
        line->mean_s += time_s / (double)profile->ranks_present;
        merging->function_mean_s[line->function->id] += time_s / (double)profile->ranks_present;
        if (time_s > line->max_s) {
            line->max_s = time_s;
            line->slowest_rank = rank;
        }
        if (line->shares) {
            line->shares[position].hits += share.hits;
            line->shares[position].time_ns += share.time_ns;
        }
    }
    return true;
}

static int in_order(const struct line_profile *a, const struct line_profile *b, double a_s,
                    double b_s)
{
    if (a_s != b_s)
        return a_s < b_s ? 1 : -1;
    if (a->function != b->function)
        return a->function < b->function ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

static int by_function(const void *left, const void *right)
{
    const struct line_profile *a = left, *b = right;
    return in_order(a, b, a->function_mean_s, b->function_mean_s);
}

static int by_time(const void *left, const void *right)
{
    const struct line_profile *a = left, *b = right;
    return in_order(a, b, a->mean_s, b->mean_s);
}

static void finish(const struct merging *merging, line_list *list,
                   int (*order)(const void *, const void *))
{
    for (size_t i = 0; i < list->count; i++) {
        struct line_profile *line = &list->items[i];
        line->function_mean_s = merging->function_mean_s[line->function->id];
        if (line->ranks_seen < merging->profile->ranks_present)
            line->min_s = 0;
    }
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, order);
}

bool lines_compute(struct lines *lines, const struct profile *profile, bool with_shares)
{
    struct merging merging = {lines, profile, with_shares,
                              .function_mean_s =
                                  calloc(profile->function_rows.count + 1, sizeof(double))};
    if (!merging.function_mean_s)
        return trace_out_of_memory(profile->trace);
    struct rows rows = {0};
    bool well = true;
    for (size_t i = 0; i < profile->ranks.count && well; i++)
        well = add_rank(&merging, i, &rows);
    finish(&merging, &lines->timed, by_function);
    finish(&merging, &lines->sites, by_time);
    rows_free(&rows);
    map_free(&merging.by_place);
    free(merging.function_mean_s);
    return well;
}

void lines_free(struct lines *lines)
{
    line_list *lists[] = {&lines->timed, &lines->sites};
    for (size_t l = 0; l < COUNT_OF(lists); l++) {
        for (size_t i = 0; i < lists[l]->count; i++)
            free(lists[l]->items[i].shares);
        free(lists[l]->items);
    }
}
