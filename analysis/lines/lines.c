#include "analysis/lines/lines.h"

#include "analysis/lines/line_samples.h"

#include <math.h>

struct merging {
    struct lines *lines;
    const struct profile *profile;
    bool with_each_rank;
    struct map by_place; /* maps a place to its index + 1, in the list for its kind */
    struct map owners;   /* by source: the Python function that was sampled there, + 1 */
    struct function_lines {
        double mean_s;
        bool timed;
    } * functions;
    size_t position; /* of the rank that is being added */
};

/* Several addresses may share a line, so a rank's time is whole only when the next one begins. */
static void finish_rank(struct line_profile *line)
{
    if (line->rank < 0)
        return;
    line->ranks_seen++;
    line->min_s = fmin(line->min_s, line->rank_s);
    if (line->rank_s > line->max_s) {
        line->max_s = line->rank_s;
        line->slowest_rank = line->rank;
    }
    line->rank_s = 0;
}

static bool add(struct merging *merging, line_list *list, struct line_profile place,
                struct line_on_rank share)
{
    const struct profile *profile = merging->profile;
    uint64_t key = hash_add((uintptr_t)list + place.estimated, (uintptr_t)place.function);
    key = hash_text(
        hash_text(hash_add(hash_add(key, (uintptr_t)place.leaf), (uint64_t)place.line), place.file),
        place.caller);
    if (!map_get(&merging->by_place, key)) {
        place.min_s = INFINITY;
        place.max_s = -1;
        place.rank = -1;
        if (!ARRAY_PUSH(*list, place) || !map_put(&merging->by_place, key, list->count) ||
            (merging->with_each_rank &&
             !(list->items[list->count - 1].by_rank = calloc(profile->ranks.count, sizeof share))))
            return false;
    }
    struct line_profile *line = &list->items[map_get(&merging->by_place, key) - 1];
    int64_t rank = profile->ranks.items[merging->position].rank;
    if (line->rank != rank)
        finish_rank(line);
    line->rank = rank;
    if (!line->text || !line->text[0])
        line->text = place.text;
    line->hits += share.hits;
    line->rank_s += (double)share.time_ns / 1e9;
    line->mean_s += (double)share.time_ns / 1e9 / (double)profile->ranks_present;
    if (line->by_rank) {
        line->by_rank[merging->position].hits += share.hits;
        line->by_rank[merging->position].time_ns += share.time_ns;
    }
    return true;
}

static bool add_row(struct merging *merging, int64_t *const *column, size_t i)
{
    const struct profile *profile = merging->profile;
    struct lines *lines = merging->lines;
    const struct function_profile *function = &profile->functions[column[LINES_function][i]];
    bool has_source = column[LINES_source][i] >= 0;
    const struct function_profile *source = function;
    if (has_source)
        source = &profile->functions[column[LINES_source][i]];
    struct line_profile place = {.function = function,
                                 .file = source->file,
                                 .estimated = column[LINES_hits][i] < 0,
                                 .line = has_source ? source->line : column[LINES_line][i]};
    struct line_on_rank share = {column[place.estimated ? LINES_samples : LINES_hits][i],
                                 column[LINES_time_ns][i]};
    if (function->traits & TRAIT_INTERCEPTED) {
        bool is_native = profile->function_rows.numbers[FUNCTIONS_library][source->id];
        place.caller = has_source && is_native && source->name[0] ? source->name : NULL;
        return add(merging, &lines->sites, place, share);
    }
    if (!place.estimated && strcmp(function->name, GARBAGE_COLLECTION_NAME) == 0)
        return add(merging, &lines->collections, place, share);
    if (has_source && source->kind == FUNCTION_ADDRESS) {
        const int64_t *inlined;
        size_t inlines = inlines_at(&profile->inlines, source->id, &inlined);
        place.function = inlines ? &profile->functions[inlined[inlines - 1]] : function;
        return !source->file[0] || add(merging, &lines->timed, place, share);
    }
    place.text = has_source ? source->name : NULL;
    merging->functions[function->id].timed |= !place.estimated;
    if (function->kind == FUNCTION_NATIVE) {
        uint64_t owner = 0;
        if (has_source)
            owner = map_get(&merging->owners, (uint64_t)source->id);
        place.leaf = function;
        place.function = owner ? &profile->functions[owner - 1] : NULL;
        return !owner || add(merging, &lines->hot_spots, place, share);
    }
    if (place.estimated && !has_source)
        return true;
    return add(merging, &lines->timed, place, share) &&
           (!place.estimated ||
            (map_put(&merging->owners, (uint64_t)source->id, (uint64_t)function->id + 1) &&
             (!column[LINES_self_ns][i] ||
              add(merging, &lines->hot_spots, place,
                  (struct line_on_rank){0, column[LINES_self_ns][i]}))));
}

static bool add_rank(struct merging *merging, struct rows *rows)
{
    const struct profile *profile = merging->profile;
    struct trace *trace = profile->trace;
    int64_t functions = trace->rows[TABLE_FUNCTIONS];
    if (!profile_read(profile, TABLE_LINES, profile->ranks.items[merging->position].rank, rows) ||
        !trace_check_range(trace, TABLE_LINES, rows, LINES_function, 0, functions) ||
        !trace_check_range(trace, TABLE_LINES, rows, LINES_source, -1, functions))
        return false;
    for (size_t i = 0; i < rows->count; i++)
        if (!add_row(merging, rows->numbers, i))
            return trace_out_of_memory(trace);
    return true;
}

/*
 * Adds the samples of a run that sampled only the program's own lines. If any lines were timed,
 * those stand alone.
 */
static bool add_samples(struct merging *merging, const struct line_samples *samples, bool any_timed)
{
    struct lines *lines = merging->lines;
    FOR_EACH (sample, samples->list) {
        struct line_profile place = {.function = sample->function,
                                     .file = sample->site->file,
                                     .text = sample->site->name,
                                     .estimated = true,
                                     .line = sample->site->line};
        struct line_on_rank share = {sample->samples, llround(sample->time_s * 1e9)};
        bool is_useful = line_sample_is_useful(sample);
        if (!any_timed && (is_useful || sample->state == SAMPLE_IN_CALLEE) &&
            !add(merging, &lines->timed, place, share))
            return false;
        place.leaf = sample->native;
        if (is_useful && !add(merging, &lines->hot_spots, place, share))
            return false;
    }
    return true;
}

static bool add_all_samples(struct merging *merging)
{
    enum { MOST_RANKS_SCALED = 64 }; /* scaling reads every call path of a rank */
    const struct profile *profile = merging->profile;
    struct own_code own = own_code_find(profile);
    struct line_samples samples = {0};
    bool well = true;
    bool any_timed = merging->lines->timed.count;
    bool with_nodes = profile->ranks.count <= MOST_RANKS_SCALED;
    for (merging->position = 0; merging->position < profile->ranks.count && well;
         merging->position++) {
        int64_t rank = profile->ranks.items[merging->position].rank;
        well = line_samples_read(&samples, profile, &own, rank, with_nodes);
        if (well && !add_samples(merging, &samples, any_timed))
            well = trace_out_of_memory(profile->trace);
    }
    line_samples_free(&samples);
    return well;
}

/* Where a function's lines were both timed and sampled, drops the sampled ones. */
static void sum_by_function(struct merging *merging)
{
    line_list *list = &merging->lines->timed;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct function_lines *function = &merging->functions[list->items[i].function->id];
        if (list->items[i].estimated && function->timed) {
            free(list->items[i].by_rank);
            continue;
        }
        function->mean_s += list->items[i].mean_s;
        list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

static int in_order(const struct line_profile *a, const struct line_profile *b, double a_s,
                    double b_s)
{
    return ORDER(b_s, a_s) ?: ORDER(a->function, b->function) ?: ORDER(a->line, b->line);
}

static int by_function(const void *left, const void *right)
{
    const struct line_profile *a = left;
    const struct line_profile *b = right;
    return in_order(a, b, a->function_mean_s, b->function_mean_s);
}

static int by_time(const void *left, const void *right)
{
    const struct line_profile *a = left;
    const struct line_profile *b = right;
    return in_order(a, b, a->mean_s, b->mean_s);
}

static void finish(const struct merging *merging, line_list *list,
                   int (*order)(const void *, const void *))
{
    for (size_t i = 0; i < list->count; i++) {
        struct line_profile *line = &list->items[i];
        finish_rank(line);
        line->function_mean_s = merging->functions[line->function->id].mean_s;
        if (line->ranks_seen < merging->profile->ranks_present)
            line->min_s = 0;
    }
    SORT(*list, order);
}

bool lines_compute(struct lines *lines, const struct profile *profile, bool with_each_rank)
{
    struct merging merging = {
        .lines = lines,
        .profile = profile,
        .with_each_rank = with_each_rank,
        .functions = calloc(profile->function_rows.count + 1, sizeof *merging.functions)};
    if (!merging.functions)
        return trace_out_of_memory(profile->trace);
    struct rows rows = {0};
    bool well = true;
    for (; merging.position < profile->ranks.count && well; merging.position++)
        well = add_rank(&merging, &rows);
    well = well && ((profile->facts.mode & MODE_SAMPLE) || add_all_samples(&merging));
    sum_by_function(&merging);
    finish(&merging, &lines->timed, by_function);
    finish(&merging, &lines->sites, by_time);
    finish(&merging, &lines->hot_spots, by_time);
    finish(&merging, &lines->collections, by_time);
    map_free(&merging.owners);
    rows_free(&rows);
    map_free(&merging.by_place);
    free(merging.functions);
    return well;
}

void lines_free(struct lines *lines)
{
    line_list *lists[] = {&lines->timed, &lines->sites, &lines->hot_spots, &lines->collections};
    for (size_t l = 0; l < COUNT_OF(lists); l++) {
        for (size_t i = 0; i < lists[l]->count; i++)
            free(lists[l]->items[i].by_rank);
        free(lists[l]->items);
    }
}
