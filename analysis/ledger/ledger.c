#include "analysis/ledger/ledger.h"

#include "analysis/ledger/accounts.h"
#include "analysis/ledger/native_rows.h"

static int64_t id_of(const struct function_profile *function)
{
    return function ? function->id : -1;
}

/* A line that was read with its text and one that was not are the same line. */
static int by_line(const struct function_profile *a, const struct function_profile *b)
{
    if (!a || !b)
        return ORDER(id_of(a), id_of(b));
    if (a->line != b->line)
        return ORDER(a->line, b->line);
    return strcmp(a->file, b->file);
}

static int by_worker_and_phase(const struct ledger_row *a, const struct ledger_row *b)
{
    return ORDER(a->rank, b->rank) ?: ORDER(a->thread, b->thread) ?: ORDER(a->phase, b->phase);
}

static int by_key(const void *left, const void *right)
{
    const struct ledger_row *a = left;
    const struct ledger_row *b = right;
    int order = by_worker_and_phase(a, b) ?: ORDER(id_of(a->function), id_of(b->function));
    if (!order)
        order = by_line(a->site, b->site);
    return order ?: ORDER(a->time_class, b->time_class);
}

static int as_listed(const void *left, const void *right)
{
    const struct ledger_row *a = left;
    const struct ledger_row *b = right;
    int order = by_worker_and_phase(a, b) ?: ORDER(b->time_s, a->time_s);
    if (order)
        return order;
    return by_key(a, b);
}

static void drop_empty_rows(ledger_rows *rows, size_t first)
{
    size_t kept = first;
    for (size_t i = first; i < rows->count; i++)
        if (rows->items[i].time_s > LEDGER_SHORTEST_S)
            rows->items[kept++] = rows->items[i];
    rows->count = kept;
}

/* Leaves one row for each key among the rows from `first` on. */
static void merge_rows(ledger_rows *rows, size_t first)
{
    drop_empty_rows(rows, first);
    if (rows->count == first)
        return;
    qsort(rows->items + first, rows->count - first, sizeof *rows->items, by_key);
    struct ledger_row *kept = &rows->items[first];
    for (const struct ledger_row *row = kept + 1; row < rows->items + rows->count; row++) {
        if (by_key(kept, row) != 0) {
            *++kept = *row;
            continue;
        }
        if (row->time_s > kept->time_s) {
            kept->imports = row->imports;
            kept->by_library = row->by_library;
        }
        if (row->site && row->site->name[0])
            kept->site = row->site;
        kept->time_s += row->time_s;
        kept->in_runtime_s += row->in_runtime_s;
        kept->estimated |= row->estimated;
    }
    rows->count = (size_t)(kept - rows->items) + 1;
}

static bool add_rank(struct ledger *ledger, struct user_lines *lines,
                     const struct rank_phases *phases)
{
    size_t first = ledger->rows.count;
    bool well = accounts_post_rank(&ledger->rows, lines, phases) &&
                native_rows_post(&ledger->rows, first, lines->profile, phases);
    merge_rows(&ledger->rows, first);
    ledger->ranks++;
    return well;
}

static bool add_sampled_rank(struct ledger *ledger, struct user_lines *lines,
                             const struct phases *phases, struct sampled_rank rank,
                             bool reads_timeline)
{
    struct rank_phases divided;
    FOR_EACH (known, phases->ranks) {
        if (known->rank != rank.rank)
            continue;
        divided = *known;
        divided.weight = rank.weight;
        return add_rank(ledger, lines, &divided);
    }
    bool well = phases_divide_rank(&divided, phases, lines->profile, rank, reads_timeline) &&
                add_rank(ledger, lines, &divided);
    free(divided.nodes);
    return well;
}

bool ledger_compute(struct ledger *ledger, struct user_lines *lines, const struct phases *phases,
                    size_t most_ranks)
{
    ledger->rows.count = 0;
    ledger->ranks = 0;
    rank_sample sample = {0};
    if (!most_ranks)
        most_ranks = LEDGER_FEW_RANKS;
    bool well = profile_choose_ranks(&sample, lines->profile, most_ranks, NULL);
    for (size_t i = 0; i < sample.count && well; i++)
        well = add_sampled_rank(ledger, lines, phases, sample.items[i], most_ranks > 0);
    free(sample.items);
    SORT(ledger->rows, as_listed);
    return well;
}

void ledger_free(struct ledger *ledger)
{
    free(ledger->rows.items);
}
