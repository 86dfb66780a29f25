#include "analysis/comparison/runs.h"

#include "analysis/phases/start_up.h"
#include "common/file.h"

#include <math.h>

/* Returns the function's index + 1, or 0 when out of memory. */
static size_t find_function(struct runs *runs, const struct function_profile *function)
{
    const char *home;
    if (function->module[0])
        home = function->module;
    else
        home = path_base(function->file);
    uint64_t key = hash_text(hash_text(function->kind, function->name), home);
    if (map_get(&runs->by_name, key))
        return map_get(&runs->by_name, key);
    if (!ARRAY_RESERVE(runs->functions, 1))
        return 0;
    struct function_profile *kept = &runs->functions.items[runs->functions.count++];
    *kept = (struct function_profile){.kind = function->kind,
                                      .name = strdup(function->name),
                                      .file = strdup(function->file),
                                      .module = strdup(function->module),
                                      .line = function->line,
                                      .time_class = function->time_class,
                                      .traits = function->traits,
                                      .unnamed = function->unnamed};
    if (!kept->name || !kept->file || !kept->module)
        return 0;
    if (!map_put(&runs->by_name, key, runs->functions.count))
        return 0;
    return runs->functions.count;
}

static bool add_function(struct runs *runs, struct compared_run *run, const struct profile *profile,
                         const struct function_profile *function)
{
    size_t index = find_function(runs, function);
    bool well = index--;
    while (well && run->values.count < runs_value_of(index + 1, 0))
        well = ARRAY_PUSH(run->values, 0);
    if (!well)
        return false;
    runs->functions.items[index].estimated |= function_time_is_estimate(function);
    double *spread = &run->values.items[runs_value_of(index, 0)];
    spread[SPREAD_MAX] += function->exclusive_max_s;
    spread[SPREAD_MEAN] += function->exclusive_sum_s / (double)profile->ranks_present;
    if (function_communicates(function))
        spread[SPREAD_MIN] += function->min_s;
    return true;
}

static bool has_file(const struct profile *profile, const char *file)
{
    for (size_t i = 0; i < profile->function_rows.count; i++)
        if (strcmp(profile->functions[i].file, file) == 0)
            return true;
    return false;
}

/* A file of the same name in another folder is the same file, unless this run has both. */
static bool is_same_line(const struct compared_line *line, const struct profile *profile,
                         const struct function_profile *site)
{
    if (!site || !line->file)
        return !site && !line->file;
    if (line->number != site->line || strcmp(path_base(line->file), path_base(site->file)) != 0)
        return false;
    return strcmp(line->file, site->file) == 0 || !has_file(profile, line->file);
}

static bool add_line(struct runs *runs, struct compared_run *run, const struct user_lines *lines,
                     const struct line_cost *cost)
{
    size_t index = 0;
    while (index < runs->lines.count &&
           !is_same_line(&runs->lines.items[index], lines->profile, cost->site))
        index++;
    if (index == runs->lines.count && !ARRAY_PUSH(runs->lines, (struct compared_line){0}))
        return false;
    while (run->cells_s.count < runs_cell_of(index + 1, 0))
        if (!ARRAY_PUSH(run->cells_s, 0))
            return false;
    for (int cost_class = 0; cost_class < COST_CLASSES; cost_class++)
        run->cells_s.items[runs_cell_of(index, cost_class)] += cost->time_s[cost_class];
    struct compared_line *line = &runs->lines.items[index];
    if (!cost->site || line->source)
        return true;
    const char *source = user_lines_source(lines, cost->site);
    line->number = cost->site->line;
    line->source = source ? strdup(source) : NULL;
    if (!line->file)
        line->file = strdup(cost->site->file);
    return line->file && (line->source || !source);
}

static bool add_lines(struct runs *runs, struct compared_run *run, const struct profile *profile)
{
    struct user_lines lines;
    line_costs costs = {0};
    user_lines_open(&lines, profile);
    bool well = line_costs_read(&costs, &lines);
    for (size_t i = 0; i < costs.count && well; i++)
        well = add_line(runs, run, &lines, &costs.items[i]) || trace_out_of_memory(profile->trace);
    free(costs.items);
    user_lines_close(&lines);
    return well;
}

bool runs_add(struct runs *runs, const struct profile *profile, bool is_after)
{
    const struct trace_facts *facts = &profile->facts;
    double figures[FIGURE_COUNT] = {facts->runtime_s,
                                    NAN,
                                    facts->parallel_efficiency,
                                    facts->load_balance,
                                    facts->communication_efficiency,
                                    NAN,
                                    NAN,
                                    NAN,
                                    profile->useful_mean_s};
    FOR_EACH (rank, profile->ranks) {
        figures[FIGURE_IMPORTS] = fmax(figures[FIGURE_IMPORTS], rank->import_s);
        figures[FIGURE_IO] = fmax(figures[FIGURE_IO], rank->io_s);
        if (rank->peak_memory_bytes > 0)
            figures[FIGURE_MEMORY] = fmax(figures[FIGURE_MEMORY], (double)rank->peak_memory_bytes);
        if (rank->peak_with_children_bytes > 0)
            figures[FIGURE_MEMORY_WITH_CHILDREN] =
                fmax(figures[FIGURE_MEMORY_WITH_CHILDREN], (double)rank->peak_with_children_bytes);
    }
    free(runs->scratch);
    runs->scratch = calloc(2 * (runs->list.count + 1), sizeof(double));
    if (!runs->scratch ||
        !ARRAY_PUSH(runs->list, (struct compared_run){.is_after = is_after, .ranks = facts->ranks}))
        return trace_out_of_memory(profile->trace);
    struct compared_run *run = &runs->list.items[runs->list.count - 1];
    bool *is_start_up = start_up_find(profile);
    bool well = is_start_up;
    for (size_t i = 0; i < FIGURE_COUNT && well; i++)
        well = ARRAY_PUSH(run->values, figures[i]);
    for (size_t i = 0; i < profile->ranked.count && well; i++)
        well = is_start_up[profile->ranked.items[i]->id] ||
               add_function(runs, run, profile, profile->ranked.items[i]);
    free(is_start_up);
    if (well)
        return add_lines(runs, run, profile);
    return trace_out_of_memory(profile->trace);
}

static bool is_on(const struct compared_run *run, enum sides sides)
{
    return sides & (run->is_after ? SIDE_AFTER : SIDE_BEFORE);
}

struct measurements runs_measure(const struct runs *runs, enum sides sides, int64_t ranks,
                                 size_t value)
{
    struct measurements found = {.values = runs->scratch};
    if (sides == SIDE_AFTER)
        found.values += runs->list.count;
    FOR_EACH (run, runs->list) {
        double measured = 0;
        if (value < run->values.count)
            measured = run->values.items[value];
        if (is_on(run, sides) && run->ranks == ranks && isfinite(measured))
            found.values[found.count++] = measured;
    }
    return found;
}

struct measurements runs_measure_cell(const struct runs *runs, enum sides sides, int64_t ranks,
                                      size_t cell)
{
    struct measurements found = {runs->scratch};
    FOR_EACH (run, runs->list)
        if (is_on(run, sides) && run->ranks == ranks)
            found.values[found.count++] = cell < run->cells_s.count ? run->cells_s.items[cell] : 0;
    return found;
}

int64_t runs_next_size(const struct runs *runs, enum sides sides, int64_t ranks)
{
    int64_t next = 0;
    FOR_EACH (run, runs->list)
        if (is_on(run, sides) && run->ranks > ranks && (!next || run->ranks < next))
            next = run->ranks;
    return next;
}

void runs_free(struct runs *runs)
{
    for (size_t i = 0; i < runs->list.count; i++) {
        free(runs->list.items[i].values.items);
        free(runs->list.items[i].cells_s.items);
    }
    FOR_EACH (line, runs->lines) {
        free(line->file);
        free(line->source);
    }
    free(runs->lines.items);
    for (size_t i = 0; i < runs->functions.count; i++) {
        free((char *)runs->functions.items[i].name);
        free((char *)runs->functions.items[i].file);
        free((char *)runs->functions.items[i].module);
    }
    free(runs->list.items);
    free(runs->functions.items);
    free(runs->scratch);
    map_free(&runs->by_name);
}
