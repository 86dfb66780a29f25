#include "analysis/what_if/calling_lines.h"

#include "common/map.h"

#include <ctype.h>
#include <math.h>

enum { FITTING_ROUNDS = 40 };

enum edge { EDGE_FIRST, EDGE_LAST, EDGE_SITE };

struct callee {
    bool is_sampled; /* a sample saw it at work, in itself or in anything that it calls */
    bool has_line;
    double sum_s; /* of its calls, while they are fitted */
};

struct search {
    struct calling_lines *found;
    const struct line_samples *samples;
    const struct rows *nodes;
    struct map lines; /* a line's place + 1, by its site and by each edge of its rows */
    struct map calls; /* the calls that are listed */
    struct callee *callees;
};

static uint64_t key_of(const struct function_profile *function, int64_t thread, enum edge edge,
                       int64_t value)
{
    uint64_t caller = hash_add(hash_add(1, (uint64_t)function->id), (uint64_t)thread);
    return hash_add(hash_add(caller, edge), (uint64_t)value);
}

static bool add_row(struct search *search, const struct line_sample *row)
{
    struct calling_lines *found = search->found;
    uint64_t key = key_of(row->function, row->thread, EDGE_SITE, row->site->id);
    uint64_t place = map_get(&search->lines, key);
    if (!place) {
        struct calling_line line = {
            .function = row->function, .site = row->site, .thread = row->thread};
        if (!ARRAY_PUSH(found->lines, line))
            return false;
        place = found->lines.count;
    }
    found->lines.items[place - 1].callees_s += row->time_s;
    return map_put(&search->lines, key, place) &&
           map_put(&search->lines, key_of(row->function, row->thread, EDGE_FIRST, row->first_ns),
                   place) &&
           map_put(&search->lines, key_of(row->function, row->thread, EDGE_LAST, row->last_ns),
                   place);
}

/* Returns the nearest node above this one that is the program's own, or -1. */
static int64_t caller_of(const struct search *search, int64_t node)
{
    const struct sampled_node *nodes = search->samples->nodes.items;
    if (nodes[node].parent < 0)
        return -1;
    return nodes[nodes[node].parent].owner;
}

static bool add_call(struct search *search, size_t line, int64_t node)
{
    uint64_t key = (uint64_t)node << 32 | line;
    if (map_get(&search->calls, key))
        return true;
    search->callees[node].has_line = true;
    return map_put(&search->calls, key, 1) &&
           ARRAY_PUSH(search->found->calls,
                      (struct line_call){.line = line, .node = node, .share = 1});
}

static bool add_calls_by_edges(struct search *search, const struct line_sample *row)
{
    const struct sampled_node *nodes = search->samples->nodes.items;
    int64_t callee = nodes[row->node].owner;
    while (callee >= 0) {
        int64_t caller = caller_of(search, callee);
        if (caller < 0)
            break;
        const struct function_profile *function = nodes[caller].function;
        uint64_t first =
            map_get(&search->lines, key_of(function, row->thread, EDGE_FIRST, row->first_ns));
        uint64_t last =
            map_get(&search->lines, key_of(function, row->thread, EDGE_LAST, row->last_ns));
        search->callees[callee].is_sampled |= line_sample_is_useful(row);
        if ((first && !add_call(search, first - 1, callee)) ||
            (last && !add_call(search, last - 1, callee)))
            return false;
        callee = caller;
    }
    return true;
}

static bool text_calls(const char *text, const struct function_profile *function)
{
    const char *dot = strrchr(function->name, '.');
    const char *name = dot ? dot + 1 : function->name;
    size_t length = strlen(name);
    for (const char *at = text; length && (at = strstr(at, name)); at += length) {
        bool begins_word = at == text || !(isalnum((unsigned char)at[-1]) || at[-1] == '_');
        if (begins_word && at[length] == '(')
            return true;
    }
    return false;
}

/* Adds the caller's lines whose text calls the node's function, or else all of them. */
static bool add_calls_from_caller(struct search *search, int64_t node, bool only_by_text)
{
    const struct sampled_node *nodes = search->samples->nodes.items;
    int64_t caller = caller_of(search, node);
    for (size_t i = 0; caller >= 0 && i < search->found->lines.count; i++) {
        const struct calling_line *line = &search->found->lines.items[i];
        if (line->function != nodes[caller].function ||
            line->thread != search->nodes->numbers[NODES_thread][node])
            continue;
        if ((!only_by_text || text_calls(line->site->name, nodes[node].function)) &&
            !add_call(search, i, node))
            return false;
    }
    return true;
}

static void share_out_callees(struct search *search)
{
    FOR_EACH (call, search->found->calls)
        search->callees[call->node].sum_s = 0;
    FOR_EACH (call, search->found->calls)
        search->callees[call->node].sum_s += call->share;
    FOR_EACH (call, search->found->calls)
        call->share /= search->callees[call->node].sum_s;
}

/*
 * This is iterative proportional fitting. Each line's calls should add up to the time sampled in
 * it.
 */
static bool fit_shares(struct search *search)
{
    const double shortest_s = 1e-9;
    struct calling_lines *found = search->found;
    const struct sampled_node *nodes = search->samples->nodes.items;
    double *sums_s = calloc(found->lines.count + 1, sizeof *sums_s);
    if (!sums_s)
        return false;
    for (int round = 0; round < FITTING_ROUNDS; round++) {
        memset(sums_s, 0, found->lines.count * sizeof *sums_s);
        FOR_EACH (call, found->calls)
            sums_s[call->line] += call->share * nodes[call->node].useful_s;
        FOR_EACH (call, found->calls)
            call->share *= fmax(found->lines.items[call->line].callees_s, shortest_s) /
                           fmax(sums_s[call->line], shortest_s);
        share_out_callees(search);
    }
    free(sums_s);
    return true;
}

static bool find_calls(struct search *search)
{
    const struct line_samples *samples = search->samples;
    FOR_EACH (row, samples->list)
        if (row->state == SAMPLE_IN_CALLEE && !add_row(search, row))
            return false;
    FOR_EACH (row, samples->list)
        if (row->state != SAMPLE_IN_CALLEE && row->node >= 0 && !add_calls_by_edges(search, row))
            return false;
    for (int64_t node = 0; node < (int64_t)samples->nodes.count; node++) {
        if (samples->nodes.items[node].owner != node)
            continue;
        const struct callee *callee = &search->callees[node];
        if (!add_calls_from_caller(search, node, true))
            return false;
        if (callee->is_sampled && !callee->has_line && !add_calls_from_caller(search, node, false))
            return false;
    }
    return fit_shares(search);
}

bool calling_lines_find(struct calling_lines *found, const struct line_samples *samples,
                        const struct rows *nodes)
{
    struct search search = {.found = found, .samples = samples, .nodes = nodes};
    search.callees = calloc(samples->nodes.count + 1, sizeof *search.callees);
    bool well = search.callees && find_calls(&search);
    map_free(&search.lines);
    map_free(&search.calls);
    free(search.callees);
    return well;
}

void calling_lines_free(struct calling_lines *found)
{
    free(found->lines.items);
    free(found->calls.items);
    *found = (struct calling_lines){0};
}
