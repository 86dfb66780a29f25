/* The text report's timed lines beside their source, and the lines that made MPI calls. */
#include "common/file.h"
#include "tools/summary/summary.h"
#include "tools/wording.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    FUNCTIONS_SHOWN = 5,
    SITES_SHOWN = 10,
    COLLECTIONS_SHOWN = 3,
    LONGEST_WHOLE = 60,
    SOURCE_COLUMNS = 64,
    TAB_COLUMNS = 4
};

static size_t indent_of(const struct line_profile *line)
{
    return line->text ? strspn(line->text, " \t") : 0;
}

static void print_source(const struct line_profile *line, size_t common_indent)
{
    const char *text = line->text                                ? line->text
                       : line->function->kind == FUNCTION_NATIVE ? path_base(line->file)
                                                                 : "";
    size_t indent = indent_of(line);
    int columns = 0;
    for (size_t i = common_indent; i < indent; i++)
        columns += text[i] == '\t' ? TAB_COLUMNS : 1;
    columns = !text[indent] ? 0 : columns < SOURCE_COLUMNS / 2 ? columns : SOURCE_COLUMNS / 2;
    printf("  %*s%s\n", columns, "", wording_fit(text + indent, SOURCE_COLUMNS - columns).text);
}

static void print_line(const struct profile *profile, const struct line_profile *line,
                       size_t common_indent)
{
    printf("%5" PRId64, line->line);
    if (line->hits || line->max_s > 0)
        printf(" %7s %7s %7s %7s %7s %6s",
               wording_calls(line->estimated ? TRACE_UNKNOWN : line->hits, line->hits).text,
               wording_seconds(line->min_s).text, wording_seconds(line->mean_s).text,
               wording_seconds(line->max_s).text,
               line->hits && !line->estimated
                   ? wording_seconds(line->mean_s * (double)profile->ranks_present /
                                     (double)line->hits)
                         .text
                   : "-",
               wording_percent(line->mean_s / line->function_mean_s).text);
    else
        printf("%47s", "");
    print_source(line, common_indent);
}

/* A long function, such as a module's body, shows only the lines that ran. */
static void print_function(const struct profile *profile, const struct line_profile *first,
                           const struct line_profile *end)
{
    printf("\n%s: %s a rank\n", wording_function(first->function, 70).text,
           wording_seconds(first->function_mean_s).text);
    printf("%5s %7s %7s %7s %7s %7s %6s  source (time with callees%s, by rank)\n", "line", "hits",
           "min", "mean", "max", "per hit", "share", first->estimated ? ", outside MPI" : "");
    size_t common_indent = SIZE_MAX;
    for (const struct line_profile *line = first; line < end; line++)
        if (line->text && line->text[indent_of(line)] && indent_of(line) < common_indent)
            common_indent = indent_of(line);
    for (const struct line_profile *line = first; line < end; line++)
        if (line->hits || line->max_s > 0 || (line->text && end - first <= LONGEST_WHOLE))
            print_line(profile, line, common_indent);
}

/* Samples find every function, and these would otherwise take the places of the program's. */
static bool is_start_up(const struct line_profile *line)
{
    return line->estimated && (text_starts_with(line->file, "<frozen ") ||
                               text_starts_with(line->function->module, "libc."));
}

static void print_timed(const struct summary *summary)
{
    const line_list *timed = &summary->lines.timed;
    size_t functions = 0, limit = summary_limit(summary, FUNCTIONS_SHOWN);
    for (size_t first = 0, end = 0; first < timed->count; first = end) {
        while (end < timed->count && timed->items[end].function == timed->items[first].function)
            end++;
        if (!summary->top && is_start_up(&timed->items[first]))
            continue;
        if (functions++ < limit)
            print_function(&summary->profile, timed->items + first, timed->items + end);
    }
    if (functions > limit)
        printf("(%zu more functions; --top N shows N)\n", functions - limit);
    if (!functions)
        puts("\nNo lines were timed: name a function or module that runs in MPYPROF_LINES.");
    else if (summary->region && (summary_is_sampled(summary) || !timed->items[0].estimated))
        puts("These functions ran within the region; their lines' figures are for the whole run.");
}

static void print_sites(const struct summary *summary, const line_list *sites, size_t shown,
                        const char *heading)
{
    if (sites->count)
        printf("\n%8s %8s %8s %8s  %s\n", "calls", "min", "mean", "max", heading);
    for (size_t i = 0; i < sites->count && i < summary_limit(summary, shown); i++) {
        const struct line_profile *site = &sites->items[i];
        printf("%8s %8s %8s %8s  %s", wording_count(site->hits).text,
               wording_seconds(site->min_s).text, wording_seconds(site->mean_s).text,
               wording_seconds(site->max_s).text, wording_fit(site->function->name, 24).text);
        if (site->file[0])
            printf(" at %s:%" PRId64, wording_fit(path_base(site->file), 18).text, site->line);
        printf(site->caller ? " in %s\n" : "\n",
               wording_fit(site->caller ? site->caller : "", 24).text);
    }
}

void summary_print_lines(const struct summary *summary)
{
    print_timed(summary);
    print_sites(summary, &summary->lines.sites, SITES_SHOWN,
                summary->profile.uses_torch ? "call, and the line that made it or waited for it"
                                            : "MPI call, and the line that made it");
    print_sites(summary, &summary->lines.collections, COLLECTIONS_SHOWN,
                "collection, and the line that was allocating");
}
