#include "analysis/ledger/line_parts.h"

#include "analysis/ledger/file_shares.h"
#include "common/map.h"

typedef ARRAY(struct line_part) part_list;

/* Returns the innermost Python function between a sample and the program's own code, or NULL. */
static const struct function_profile *library_function(const struct line_samples *samples,
                                                       const struct line_sample *sample)
{
    const struct sampled_node *nodes = samples->nodes.items;
    for (int64_t node = sample->node; node >= 0 && nodes[node].owner != node;
         node = nodes[node].parent)
        if (nodes[node].owner >= 0 && nodes[node].function->kind == FUNCTION_PYTHON)
            return nodes[node].function;
    return NULL;
}

static struct line_part part_of(const struct line_samples *samples,
                                const struct line_sample *sample)
{
    const struct sampled_node *nodes = samples->nodes.items;
    struct line_part part = {.time_class = ledger_class_of_sample(samples, sample)};
    if (part.time_class == LEDGER_IO)
        return part;
    if (sample->node >= 0 && (nodes[sample->node].function->traits & TRAIT_INTERCEPTED))
        part.function = nodes[sample->node].function;
    else if (part.time_class == LEDGER_NATIVE)
        part.function = sample->native;
    else
        part.function = library_function(samples, sample);
    return part;
}

/*
 * A stripped library's functions count as one, and so do the pieces of a function that has a name.
 */
static uint64_t key_of(struct line_part part)
{
    if (!part.function)
        return part.time_class;
    uint64_t key = hash_text(part.time_class, part.function->module);
    return hash_text(key, part.function->unnamed ? "" : part.function->name);
}

static int largest_first(const void *left, const void *right)
{
    const struct line_part *a = left;
    const struct line_part *b = right;
    return ORDER(b->share, a->share) ?: ORDER(key_of(*a), key_of(*b));
}

/* Until all parts are known, a part's share holds its seconds. */
static bool add_part(part_list *all, struct map *places, struct line_part part, double time_s)
{
    uint64_t key = key_of(part);
    if (!(time_s > 0) || part.time_class == LEDGER_IDLE || part.time_class == LEDGER_GIL)
        return true;
    if (!map_get(places, key) && !(ARRAY_PUSH(*all, part) && map_put(places, key, all->count)))
        return false;
    all->items[map_get(places, key) - 1].share += time_s;
    return true;
}

struct line_parts line_parts_find(struct user_lines *lines, const struct user_line *line)
{
    const struct line_samples *samples = user_lines_samples(lines, line->rank);
    part_list all = {0};
    struct map places = {0}; /* maps a part's key to its index + 1 */
    double *file_shares = file_shares_find(samples);
    bool well = file_shares;
    double library_s = 0;
    for (size_t i = 0; i < samples->list.count && well; i++) {
        const struct line_sample *sample = &samples->list.items[i];
        if (sample->state == SAMPLE_IN_CALLEE || !user_line_is_same(sample->site, line->site))
            continue;
        if (library_function(samples, sample))
            library_s += sample->time_s;
        double in_files_s = file_shares[i] * sample->time_s;
        well = add_part(&all, &places, (struct line_part){.time_class = LEDGER_IO}, in_files_s) &&
               add_part(&all, &places, part_of(samples, sample), sample->time_s - in_files_s);
    }
    free(file_shares);
    if (!well)
        trace_out_of_memory(lines->profile->trace);
    double all_s = 0;
    FOR_EACH (part, all)
        all_s += part->share;
    SORT(all, largest_first);
    struct line_parts parts = {.library_share = all_s > 0 ? library_s / all_s : 0};
    for (; parts.count < all.count && parts.count < MOST_LINE_PARTS && all_s > 0; parts.count++) {
        parts.list[parts.count] = all.items[parts.count];
        parts.list[parts.count].share /= all_s;
    }
    map_free(&places);
    free(all.items);
    return parts;
}
