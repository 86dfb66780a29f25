#include "analysis/resources/memory_use.h"

#include "common/map.h"

#include <sys/param.h>

struct summing {
    struct memory_use *use;
    const struct profile *profile;
    struct own_code own;
    bool with_each_rank;
    struct map places; /* maps a line to its index + 1 */
    struct rows rows;
    struct rows nodes;
};

/* A line that was read with its text and one that was not are the same line. */
static bool add_row(struct summing *summing, size_t i)
{
    struct memory_use *use = summing->use;
    int64_t *const *column = summing->rows.numbers;
    int64_t site = column[MEMORY_LINES_site][i];
    struct memory_row fresh = {.site = site < 0 ? NULL : &summing->profile->functions[site],
                               .function =
                                   own_code_above(&summing->own, summing->profile, &summing->nodes,
                                                  column[MEMORY_LINES_node][i])};
    uint64_t key;
    if (fresh.site)
        key = hash_text((uint64_t)fresh.site->line, fresh.site->file);
    else
        key = (uintptr_t)fresh.function;
    if (!map_get(&summing->places, key) &&
        !(ARRAY_PUSH(use->lines, fresh) && map_put(&summing->places, key, use->lines.count)))
        return false;
    struct memory_sums *sums = &use->lines.items[map_get(&summing->places, key) - 1].present;
    use->is_sampled |= column[MEMORY_LINES_at_peak_bytes][i] >= 0;
    for (int figure = 0; figure < MEMORY_FIGURES; figure++)
        sums->bytes[figure] += MAX(column[MEMORY_LINES_grown_bytes + figure][i], 0);
    if (column[MEMORY_LINES_growths][i] > 0) {
        int64_t first_ns = column[MEMORY_LINES_first_ns][i];
        sums->first_ns = sums->growths ? MIN(sums->first_ns, first_ns) : first_ns;
        sums->last_ns = MAX(sums->last_ns, column[MEMORY_LINES_last_ns][i]);
        sums->growths += column[MEMORY_LINES_growths][i];
    }
    return true;
}

static bool end_rank(const struct summing *summing, struct memory_row *row, size_t position)
{
    const struct profile *profile = summing->profile;
    int64_t held_bytes = memory_sums_held(summing->use, &row->present);
    if (summing->with_each_rank && !row->by_rank)
        row->by_rank = calloc(profile->ranks.count, sizeof *row->by_rank);
    if (summing->with_each_rank && !row->by_rank)
        return false;
    if (row->by_rank)
        row->by_rank[position] = row->present;
    if (held_bytes > memory_sums_held(summing->use, &row->most) ||
        (!row->sum_bytes &&
         row->present.bytes[MEMORY_GROWN] + row->present.bytes[MEMORY_AT_END] > 0)) {
        row->most = row->present;
        row->rank = profile->ranks.items[position].rank;
    }
    row->sum_bytes += held_bytes;
    row->present = (struct memory_sums){0};
    return true;
}

static bool add_rank(struct summing *summing, size_t position)
{
    struct trace *trace = summing->profile->trace;
    int64_t rank = summing->profile->ranks.items[position].rank;
    struct rows *rows = &summing->rows;
    summing->use->ranks += summing->profile->ranks.items[position].state != RANK_MISSING;
    if (!trace_rank_rows(trace, TABLE_MEMORY_LINES, rank))
        return true;
    if (!trace_read_with_nodes(trace, TABLE_MEMORY_LINES, MEMORY_LINES_node, MEMORY_LINES_site,
                               rank, rows, &summing->nodes))
        return false;
    bool well = true;
    for (size_t i = 0; i < rows->count && well; i++)
        well = add_row(summing, i);
    FOR_EACH (row, summing->use->lines)
        well = well && end_rank(summing, row, position);
    return well || trace_out_of_memory(trace);
}

static int ascending(const void *left, const void *right)
{
    return ORDER(*(const int64_t *)left, *(const int64_t *)right);
}

int64_t memory_use_resident_bytes(const struct profile *profile, int64_t rank)
{
    int64_t *const *column = profile->rank_rows.numbers;
    return MAX(column[RANKS_resident_bytes][rank], column[RANKS_with_children_bytes][rank]);
}

int64_t memory_use_curve_bytes(const struct rows *curve, size_t row)
{
    return MAX(curve->numbers[MEMORY_resident_bytes][row],
               curve->numbers[MEMORY_with_children_bytes][row]);
}

static bool compare_ranks(struct memory_use *use, const struct profile *profile)
{
    int64_t *const *column = profile->rank_rows.numbers;
    ARRAY(int64_t) peaks = {0};
    bool well = true;
    FOR_EACH (rank, profile->ranks) {
        if (rank_peak_bytes(rank) <= 0)
            continue;
        well = well && ARRAY_PUSH(peaks, rank_peak_bytes(rank));
        if (!use->largest || rank_peak_bytes(rank) > rank_peak_bytes(use->largest))
            use->largest = rank;
    }
    SORT(peaks, ascending);
    use->median_bytes = peaks.count > 1 ? peaks.items[(peaks.count - 1) / 2] : TRACE_UNKNOWN;
    if (use->largest)
        use->limit_bytes = column[RANKS_memory_limit_bytes][use->largest->rank];
    else
        use->limit_bytes = TRACE_UNKNOWN;
    FOR_EACH (rank, profile->ranks) {
        if (use->largest && rank->state != RANK_MISSING &&
            strcmp(rank->host, use->largest->host) == 0) {
            int64_t bytes;
            if (rank->state == RANK_COMPLETE)
                bytes = rank_peak_bytes(rank);
            else
                bytes = memory_use_resident_bytes(profile, rank->rank);
            use->node_bytes += MAX(bytes, 0);
            use->node_ranks++;
        }
    }
    free(peaks.items);
    return well || trace_out_of_memory(profile->trace);
}

static int largest_first(const void *left, const void *right)
{
    const struct memory_sums *a = &((const struct memory_row *)left)->most;
    const struct memory_sums *b = &((const struct memory_row *)right)->most;
    return ORDER(b->bytes[MEMORY_AT_PEAK], a->bytes[MEMORY_AT_PEAK]) ?: ORDER(b->bytes[MEMORY_GROWN], a->bytes[MEMORY_GROWN]) ?: ORDER(a->first_ns, b->first_ns);
}

bool memory_use_find(struct memory_use *use, const struct profile *profile, bool of_all,
                     bool with_each_rank)
{
    bool well = compare_ranks(use, profile);
    if (!profile->trace->rows[TABLE_MEMORY_LINES])
        return well;
    struct summing summing = {.use = use,
                              .profile = profile,
                              .own = own_code_find(profile),
                              .with_each_rank = with_each_rank};
    for (size_t r = 0; r < profile->ranks.count && well; r++)
        if (of_all || profile_samples_rank(profile, r) || &profile->ranks.items[r] == use->largest)
            well = add_rank(&summing, r);
    SORT(use->lines, largest_first);
    map_free(&summing.places);
    rows_free(&summing.rows);
    rows_free(&summing.nodes);
    return well;
}

void memory_use_free(struct memory_use *use)
{
    FOR_EACH (row, use->lines)
        free(row->by_rank);
    free(use->lines.items);
}
