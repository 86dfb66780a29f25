/* The JSON report's timed lines, call sites and hot spots. */
#include "tools/json.h"
#include "tools/summary/summary.h"

enum line_figure { LINE_COUNT, LINE_TIME, LINE_UNKNOWN };

static void print_line_by_rank(struct json *json, const struct profile *profile,
                               const struct line_profile *line, const char *key,
                               enum line_figure figure)
{
    if (!line->by_rank)
        return;
    json_open(json, key, '[');
    for (size_t r = 0; r < profile->ranks.count; r++) {
        if (profile->ranks.items[r].state == RANK_MISSING || figure == LINE_UNKNOWN)
            json_count(json, NULL, TRACE_UNKNOWN);
        else if (figure == LINE_TIME)
            json_real(json, NULL, (double)line->by_rank[r].time_ns / 1e9);
        else
            json_count(json, NULL, line->by_rank[r].hits);
    }
    json_close(json, ']');
}

static void print_timed_line(struct json *json, const struct profile *profile,
                             const struct line_profile *line)
{
    json_text(json, "function", line->function->name);
    json_text(json, "source", line->text);
    json_flag(json, "estimated", line->estimated);
    json_count(json, "total_hits", line->estimated ? TRACE_UNKNOWN : line->hits);
    print_line_by_rank(json, profile, line, "hits", line->estimated ? LINE_UNKNOWN : LINE_COUNT);
    print_line_by_rank(json, profile, line, "samples", line->estimated ? LINE_COUNT : LINE_UNKNOWN);
}

static void print_site(struct json *json, const struct profile *profile,
                       const struct line_profile *line)
{
    json_text(json, "name", line->function->name);
    json_text(json, "native_caller", line->caller);
    json_count(json, "total_calls", line->hits);
    print_line_by_rank(json, profile, line, "calls", LINE_COUNT);
}

static void print_spot(struct json *json, const struct profile *profile,
                       const struct line_profile *line)
{
    (void)profile;
    json_text(json, "function", line->function->name);
    json_text(json, "innermost", line->leaf ? line->leaf->name : NULL);
    json_name(json, "library", line->leaf ? line->leaf->module : NULL);
}

static void print_lines(struct json *json, const struct summary *summary, const char *key,
                        const line_list *lines, __typeof__(print_site) *print_own)
{
    const struct profile *profile = &summary->profile;
    json_open(json, key, '[');
    for (const struct line_profile *line = lines->items;
         line < lines->items + summary_listed_rows(summary, lines->count); line++) {
        if (!line->hits && !(line->max_s > 0))
            continue;
        json_open(json, NULL, '{');
        json_name(json, "file", line->file);
        json_count(json, "line", line->file[0] ? line->line : TRACE_UNKNOWN);
        json_count(json, "function_id", line->function->id);
        print_own(json, profile, line);
        print_line_by_rank(json, profile, line, "time_s", LINE_TIME);
        json_real(json, "min_s", line->min_s);
        json_real(json, "mean_s", line->mean_s);
        json_real(json, "max_s", line->max_s);
        json_count(json, "slowest_rank", line->slowest_rank);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void summary_json_lines(struct json *json, const struct summary *summary)
{
    if (summary_is_sampled(summary) ? !summary->region : summary->lines.hot_spots.count > 0)
        print_lines(json, summary, "hot_spots", &summary->lines.hot_spots, print_spot);
    print_lines(json, summary, "lines", &summary->lines.timed, print_timed_line);
    print_lines(json, summary, "call_sites", &summary->lines.sites, print_site);
    if (summary->lines.collections.count)
        print_lines(json, summary, "collections", &summary->lines.collections, print_site);
}
