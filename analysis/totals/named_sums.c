#include "analysis/totals/named_sums.h"

struct summing {
    named_sums *sums;
    const struct profile *profile;
    struct map sum_by_name;   /* maps a name to its index + 1 */
    struct map part_by_place; /* maps a place to its index + 1 */
    size_t position;          /* of the rank that is being added */
    struct rows nodes;
    struct rows rows;
};

void callers_add(struct callers *callers, const struct profile *profile, const struct rows *nodes,
                 int64_t node)
{
    for (; node >= 0 && callers->count < CALLERS_KEPT; node = nodes->numbers[NODES_parent][node])
        callers->functions[callers->count++] =
            &profile->functions[nodes->numbers[NODES_function][node]];
}

static struct named_sum *find_sum(struct summing *summing, const char *name)
{
    named_sums *sums = summing->sums;
    uint64_t key = hash_text(0, name);
    if (!map_get(&summing->sum_by_name, key) && !(ARRAY_PUSH(*sums, (struct named_sum){0}) &&
                                                  map_put(&summing->sum_by_name, key, sums->count)))
        return NULL;
    struct named_sum *sum = &sums->items[map_get(&summing->sum_by_name, key) - 1];
    if (!sum->name)
        *sum =
            (struct named_sum){.name = strdup(name),
                               .total = 0,
                               .by_rank = calloc(summing->profile->ranks.count, sizeof(int64_t))};
    return sum->name && sum->by_rank ? sum : NULL;
}

static bool add(struct summing *summing, const char *name, int64_t node, int64_t site,
                int64_t value)
{
    const struct profile *profile = summing->profile;
    const struct rows *nodes = &summing->nodes;
    struct named_sum *sum = find_sum(summing, name);
    int64_t function = -1;
    if (node >= 0)
        function = nodes->numbers[NODES_function][node];
    uint64_t key = hash_add(hash_add(hash_text(0, name), (uint64_t)function), (uint64_t)site);
    bool is_new = !map_get(&summing->part_by_place, key);
    if (!sum ||
        (is_new &&
         !(ARRAY_PUSH(sum->parts,
                      (struct sum_part){.site = site < 0 ? NULL : &profile->functions[site]}) &&
           map_put(&summing->part_by_place, key, sum->parts.count))))
        return trace_out_of_memory(profile->trace);
    struct sum_part *part = &sum->parts.items[map_get(&summing->part_by_place, key) - 1];
    sum->total += value;
    sum->by_rank[summing->position] += value;
    part->value += value;
    if (is_new || value > part->largest_row_value) {
        part->largest_row_value = value;
        part->path.count = 0;
        callers_add(&part->path, profile, nodes, node);
        callers_add(&part->path, profile, nodes,
                    node < 0 ? -1 : nodes->numbers[NODES_origin][node]);
    }
    return true;
}

static bool add_tracks(struct summing *summing, int64_t rank)
{
    const struct profile *profile = summing->profile;
    struct trace *trace = profile->trace;
    struct rows *threads = &summing->rows;
    /*
     * All ranks' threads are read at once, since most traces have no track, and a read for each
     * rank would be slow.
     */
    if (!summing->position &&
        !trace_read(trace, TABLE_THREADS, 0, trace->rows[TABLE_THREADS], threads))
        return false;
    int64_t first = trace->index[TABLE_THREADS][rank];
    bool any = false;
    for (int64_t t = first; t < trace->index[TABLE_THREADS][rank + 1]; t++)
        any |= rows_text(threads, THREADS_name, (size_t)t)[0] != '\0';
    if (!any)
        return true;
    bool well = profile_read(profile, TABLE_NODES, rank, &summing->nodes);
    int64_t *const *column = summing->nodes.numbers;
    for (size_t i = 0; well && i < summing->nodes.count; i++) {
        const char *name =
            rows_text(threads, THREADS_name, (size_t)(first + column[NODES_thread][i]));
        if (name[0] && column[NODES_parent][i] < 0)
            well = add(summing, name, (int64_t)i, column[NODES_site][i],
                       column[NODES_inclusive_ns][i]);
    }
    return well;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct named_sum *)left)->name, ((const struct named_sum *)right)->name);
}

static int largest_first(const void *left, const void *right)
{
    const struct sum_part *a = left;
    const struct sum_part *b = right;
    return ORDER(b->value, a->value);
}

bool named_sums_of_tracks(named_sums *sums, const struct profile *profile)
{
    struct summing summing = {.sums = sums, .profile = profile};
    bool well = true;
    for (; summing.position < profile->ranks.count && well; summing.position++)
        well = add_tracks(&summing, profile->ranks.items[summing.position].rank);
    if (well)
        SORT(*sums, by_name);
    FOR_EACH (sum, *sums)
        SORT(sum->parts, largest_first);
    map_free(&summing.sum_by_name);
    map_free(&summing.part_by_place);
    rows_free(&summing.nodes);
    rows_free(&summing.rows);
    return well;
}

void named_sums_free(named_sums *sums)
{
    FOR_EACH (sum, *sums) {
        free(sum->name);
        free(sum->by_rank);
        free(sum->parts.items);
    }
    free(sums->items);
}
