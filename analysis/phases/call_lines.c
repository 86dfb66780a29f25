#include "analysis/phases/call_lines.h"

enum { USUAL_INDENT = 4 };

/*
 * Returns the function whose text holds a node's call, or NULL. A region is a block within a
 * function.
 */
static const struct function_profile *caller_of(const struct rank_timeline *timeline, int64_t node)
{
    const int64_t *parents = timeline->nodes.numbers[NODES_parent];
    for (node = parents[node]; node >= 0; node = parents[node])
        if (rank_timeline_function(timeline, node)->kind != FUNCTION_REGION)
            return rank_timeline_function(timeline, node);
    return NULL;
}

static bool opens_block(const char *text)
{
    static const char *const words[] = {"for ",  "while ", "with ", "if ",
                                        "elif ", "else",   "try",   "async "};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (text_starts_with(text, words[i]))
            return true;
    return false;
}

/* A file is taken to be indented by four columns, unless one of its lines has less. */
static size_t indent_of_file(const struct profile *profile, const char *file)
{
    size_t least = USUAL_INDENT;
    for (size_t i = 0; i < profile->function_rows.count; i++) {
        const struct function_profile *line = &profile->functions[i];
        size_t indent = 0;
        if (line->kind == FUNCTION_LINE)
            indent = strspn(line->name, " \t");
        if (indent && indent < least && strcmp(line->file, file) == 0)
            least = indent;
    }
    return least;
}

/* A function's qualified name has a part for each class and function around its body. */
static int level_of_body(const struct function_profile *function)
{
    int level = strcmp(function->name, "<module>") != 0;
    for (const char *dot = strchr(function->name, '.'); dot; dot = strchr(dot + 1, '.'))
        level += !text_starts_with(dot, ".<locals>");
    return level;
}

static int level_of(const char *text, size_t indent, const struct function_profile *function)
{
    size_t columns = strspn(text, " \t");
    size_t blocks = columns;
    if (text[0] != '\t')
        blocks = columns / indent;
    return (int)blocks - level_of_body(function);
}

static bool names_function(const char *text, const struct function_profile *function)
{
    const char *dot = strrchr(function->name, '.');
    char call[128];
    TEXT_SET(call, "%s(", dot ? dot + 1 : function->name);
    for (const char *at = strstr(text, call); at; at = strstr(at + 1, call))
        if (at == text || strchr(" \t.=([,+-*/:", at[-1]))
            return true;
    return false;
}

/* A sample within a function of the program's own knows its callers' lines, but not their nodes. */
static bool is_in_call(const struct line_samples *samples, const struct line_sample *sample,
                       const struct function_profile *callee, int64_t node)
{
    if (sample->state == SAMPLE_IN_CALLEE)
        return names_function(sample->site->name, callee);
    int64_t above = sample->node;
    while (above > node)
        above = samples->nodes.items[above].parent;
    return above == node;
}

/* Returns the line that the longest row of samples has, or NULL. */
static const struct function_profile *
sampled_site(const struct line_samples *samples, const struct rank_timeline *timeline, int64_t node)
{
    const struct function_profile *caller = caller_of(timeline, node);
    const struct line_sample *longest = NULL;
    FOR_EACH (sample, samples->list)
        if (sample->on_main_thread && sample->function == caller &&
            (!longest || sample->time_s > longest->time_s) &&
            is_in_call(samples, sample, rank_timeline_function(timeline, node), node))
            longest = sample;
    return longest ? longest->site : NULL;
}

/* A line with a condition of its own does not count. */
static size_t count_lines_like(const struct line_samples *samples,
                               const struct rank_timeline *timeline, int64_t node, const char *text)
{
    enum { MOST_LINES = 16 };
    int64_t lines[MOST_LINES];
    size_t count = 0;
    const struct function_profile *caller = caller_of(timeline, node);
    size_t indent = strspn(text, " \t");
    FOR_EACH (sample, samples->list) {
        const char *other = sample->site->name;
        if (!sample->on_main_thread || sample->function != caller ||
            strspn(other, " \t") != indent || opens_block(other + indent) ||
            !is_in_call(samples, sample, rank_timeline_function(timeline, node), node))
            continue;
        size_t place = 0;
        while (place < count && lines[place] != sample->site->line)
            place++;
        if (place == count && count < MOST_LINES)
            lines[count++] = sample->site->line;
    }
    return count;
}

struct call_line call_line_find(struct user_lines *lines, const struct rank_timeline *timeline,
                                int64_t rank, int64_t node)
{
    const struct profile *profile = timeline->profile;
    const struct function_profile *caller = caller_of(timeline, node);
    const struct function_profile *callee = rank_timeline_function(timeline, node);
    if (!caller || !own_code_defines(&lines->own, caller))
        return (struct call_line){0};
    int64_t site_id = timeline->nodes.numbers[NODES_site][node];
    const struct function_profile *site = site_id < 0 ? NULL : &profile->functions[site_id];
    if (!user_lines_has(lines, site))
        site = sampled_site(user_lines_samples(lines, rank), timeline, node);
    const char *text = NULL;
    if (site)
        text = user_lines_indented_source(lines, site);
    if (!text)
        return (struct call_line){0};
    const char *statement = text + strspn(text, " \t");
    return (struct call_line){
        .is_known = true,
        .level =
            level_of(text, indent_of_file(profile, site->file), caller) + opens_block(statement),
        .lines = count_lines_like(user_lines_samples(lines, rank), timeline, node, text),
        .is_conditional = text_starts_with(statement, "if "),
        .by_library = callee->kind == FUNCTION_MPI && !user_lines_names_call(lines, site, callee)};
}

bool call_line_was_left(struct user_lines *lines, const struct rank_timeline *timeline,
                        int64_t rank, int64_t node, int level, struct interval interval)
{
    const struct function_profile *caller = caller_of(timeline, node);
    size_t indent = indent_of_file(timeline->profile, caller->file);
    FOR_EACH (sample, user_lines_samples(lines, rank)->list) {
        const char *text = sample->site->name;
        if (!sample->on_main_thread || sample->function != caller || !text[0] ||
            opens_block(text + strspn(text, " \t")) || level_of(text, indent, caller) >= level)
            continue;
        if (level_of(text, indent, caller) > 0 && sample->first_ns < interval.to_ns &&
            sample->last_ns > interval.from_ns)
            return true;
    }
    return false;
}
