/* Source around the findings and the slowest MPI calls, from files that are as the run saw them. */
#include "common/file.h"
#include "tools/report/report.h"

#include <sys/stat.h>

enum { MOST_SITES = 12, AROUND_SITE = 3, OF_FUNCTION = 24, LINE_BYTES = 200 };

static char *read_unchanged(const char *file, int64_t start_unix_ns)
{
    struct stat status;
    bool is_unchanged =
        text_ends_with(file, ".py") && stat(file, &status) == 0 &&
        status.st_ctim.tv_sec * INT64_C(1000000000) + status.st_ctim.tv_nsec <= start_unix_ns;
    return is_unchanged ? file_read_whole(file) : NULL;
}

/* A function ends at a line that is indented no further than its `def`. */
static void print_excerpt(struct report *report, const char *file, int64_t first, int64_t count,
                          bool is_function)
{
    struct json *json = &report->json;
    char *source = read_unchanged(file, report->summary.profile.facts.start_unix_ns),
         *rest = source;
    if (!source)
        return;
    first = first > 1 ? first : 1;
    json_open(json, NULL, '{');
    json_text(json, "file", file);
    json_count(json, "first", first);
    json_open(json, "lines", '[');
    size_t def_indent = SIZE_MAX;
    for (int64_t number = 1; rest && number - first < count; number++) {
        char line[LINE_BYTES], *whole = strsep(&rest, "\n");
        if (number < first)
            continue;
        TEXT_SET(line, "%.*s", (int)strcspn(whole, "\r"), whole);
        size_t indent = strspn(line, " \t");
        if (is_function && def_indent != SIZE_MAX && line[indent] && line[indent] != ')' &&
            indent <= def_indent)
            break;
        if (def_indent == SIZE_MAX && (text_starts_with(line + indent, "def ") ||
                                       text_starts_with(line + indent, "async def ")))
            def_indent = indent;
        json_text(json, NULL, line);
    }
    json_close(json, ']');
    json_close(json, '}');
    free(source);
}

void report_print_excerpts(struct report *report)
{
    const struct summary *summary = &report->summary;
    json_open(&report->json, "excerpts", '[');
    for (size_t i = 0; i < summary->findings.count; i++) {
        const struct function_profile *function = summary->findings.list[i].function;
        if (function && function->kind == FUNCTION_PYTHON &&
            strcmp(function->name, "<module>") != 0)
            print_excerpt(report, function->file, function->line, OF_FUNCTION, true);
        const struct function_profile *site = summary->findings.list[i].cause_line.site;
        if (site)
            print_excerpt(report, site->file, site->line - AROUND_SITE, 2 * AROUND_SITE + 1, false);
    }
    for (size_t i = 0; i < summary->lines.sites.count && i < MOST_SITES; i++) {
        const struct line_profile *site = &summary->lines.sites.items[i];
        print_excerpt(report, site->file, site->line - AROUND_SITE, 2 * AROUND_SITE + 1, false);
    }
    json_close(&report->json, ']');
}
