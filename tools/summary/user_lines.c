/*
 * This file prints the program's own lines with what they led to, in words and in JSON, and lists
 * the hottest of them.
 */
#include "common/file.h"
#include "tools/summary/summary.h"

#include <inttypes.h>
#include <sys/param.h>

enum { HOT_LINES = 5, LEAST_SOURCE_COLUMNS = 56, TIME_COLUMNS = 28 };
#define MAIN_SHARE 0.5 /* of a line's time */
#define NOTABLE_SHARE 0.15
#define SMALLEST_SHARE 0.01 /* of all lines' time */

struct words summary_word_native(const struct function_profile *native)
{
    if (native->unnamed)
        return wording_library(native->module);
    return wording_function(native, 48);
}

struct words summary_word_callee(const struct user_line *line)
{
    struct words words = {""};
    const char *joint = "";
    if (line->library) {
        words = wording_package_function(line->library);
        joint = ", ";
    }
    if (line->blocked_s > MAIN_SHARE * line->time_s)
        TEXT_ADD(words.text, "%sblocked", joint);
    else if (line->asleep_s > MAIN_SHARE * line->time_s)
        TEXT_ADD(words.text, "%sasleep", joint);
    else if (line->natives[0].share > MAIN_SHARE)
        TEXT_ADD(words.text, "%s%s", joint, summary_word_native(line->natives[0].function).text);
    return words;
}

struct words summary_word_call(const struct user_line *line, const struct function_profile *call,
                               const struct function_profile *site)
{
    struct words words = {""};
    char package[64];
    if (site && !user_line_is_same(line->site, site) &&
        own_code_package_of(site->file, package, sizeof package))
        TEXT_SET(words.text, "%s, %s", wording_fit(package, 16).text,
                 wording_fit(call->name, 24).text);
    return words;
}

/* A comment is left out if it plainly is one and there is no room for it. */
static struct words word_source(const char *source, int columns)
{
    struct words words;
    size_t length = strlen(source);
    const char *comment = strstr(source, "  #");
    if (comment && wording_columns(source) > columns)
        length = (size_t)(comment - source);
    TEXT_SET(words.text, "%.*s", (int)length, source);
    return wording_fit(words.text, columns);
}

struct words summary_word_line(const struct summary *summary, const struct user_line *line,
                               const char *callee, const char *note, int indent)
{
    const char *source = user_lines_source(summary->user_lines, line->site);
    struct words words = wording_place(line->site);
    int columns = SUMMARY_COLUMNS - indent;
    int room = columns - wording_columns(words.text) - 1;
    if (note[0])
        room -= wording_columns(note) + 2;
    int beside = room;
    if (callee[0])
        beside -= wording_columns(callee) + 3;
    bool fits =
        beside >= MIN(wording_columns(word_source(source ?: "", room).text), LEAST_SOURCE_COLUMNS);
    if (source)
        TEXT_ADD(words.text, " %s", word_source(source, fits ? beside : room).text);
    if (callee[0] && fits)
        TEXT_ADD(words.text, " > %s", callee);
    if (note[0])
        TEXT_ADD(words.text, "%*s", MAX(columns - wording_columns(words.text), 0), note);
    if (callee[0] && !fits && summary->squeeze < SUMMARY_TIGHT_SQUEEZE)
        TEXT_ADD(words.text, "\n%*s> %s", indent + 2, "", wording_fit(callee, columns - 4).text);
    return words;
}

struct words summary_word_place(const struct summary *summary, const struct function_profile *site,
                                const struct function_profile *function)
{
    struct words words = {""};
    if (site && site->file[0])
        TEXT_SET(words.text, "%s %s", wording_place(site).text,
                 user_lines_source(summary->user_lines, site) ?: "");
    else if (function)
        TEXT_SET(words.text, "in %s", wording_function(function, 48).text);
    return words;
}

struct words summary_word_line_on(const struct sheet *sheet, const struct summary *summary,
                                  const struct user_line *line, const char *callee, int indent)
{
    if (!sheet->page)
        return summary_word_line(summary, line, callee, "", indent);
    struct words words =
        wording_fit(summary_word_place(summary, line->site, NULL).text, sheet_room(sheet, 0));
    if (callee[0])
        TEXT_ADD(words.text, " > %s", callee);
    return words;
}

/* A long line in which no one native function stands out gets a row that lists them. */
static bool remark_natives(struct table *table, const struct user_line *line, double total_s)
{
    char row[1024] = "";
    if (line->time_s < NOTABLE_SHARE * total_s || line->natives[0].share > MAIN_SHARE)
        return false;
    for (int i = 0; i < USER_LINE_NATIVES && line->natives[i].share > NOTABLE_SHARE; i++) {
        struct words next;
        TEXT_SET(next.text, "%s%.0f%% %s", i ? ", " : "> ", 100 * line->natives[i].share,
                 summary_word_native(line->natives[i].function).text);
        if (wording_columns(row) + wording_columns(next.text) <= SUMMARY_COLUMNS - TIME_COLUMNS - 2)
            TEXT_ADD(row, "%s", next.text);
    }
    if (!row[0])
        return false;
    struct words remark;
    TEXT_SET(remark.text, "  %s", row);
    table_print_remark(table, remark.text);
    return true;
}

static void print_natives(struct sheet *sheet, const struct user_line *line)
{
    struct table table = table_begin(sheet, "native", NULL);
    for (int n = 0; n < USER_LINE_NATIVES && line->natives[n].function; n++) {
        const struct function_profile *native = line->natives[n].function;
        const struct cell cells[] = {
            {CELL_TEXT("name", native->unnamed ? NULL : native->name)},
            {CELL_NAME("library", native->module)},
            {CELL_SHARE("share", line->natives[n].share)},
        };
        TABLE_PRINT_ROW(&table, cells);
    }
    table_end(&table);
}

static void print_hot_line(struct table *table, const struct summary *summary,
                           const struct hot_line *hot)
{
    const struct user_line *line = &hot->line;
    struct words leads_to = summary_word_callee(line);
    struct words callee = leads_to;
    if (hot->library_comm_s > NOTABLE_SHARE * hot_line_mean_s(hot))
        TEXT_SET(callee.text, "another ~%s in a library's MPI calls",
                 wording_seconds(hot->library_comm_s).text);
    struct words label =
        summary_word_line_on(table->sheet, summary, line, callee.text, TIME_COLUMNS);
    struct words title;
    TEXT_SET(title.text, "hottest lines (%soutside %s; ~ is estimated from samples)",
             summary->phases.steps ? "main loop, " : "", summary_comm_name(&summary->profile));
    const struct cell cells[] = {
        {CELL_NAME("file", line->site->file)},
        {CELL_INTEGER("line", line->site->line)},
        {CELL_NAME("source", user_lines_source(summary->user_lines, line->site))},
        {CELL_NAME("function", wording_name_of(line->function))},
        {CELL_SECONDS("mean_s", hot->mean_s), .heading = "~mean", .is_estimate = true,
         .estimate_key = "estimated"},
        {CELL_SECONDS("max_s", line->time_s), .heading = "~max"},
        {CELL_SECONDS("library_comm_s", hot->library_comm_s)},
        {CELL_SECONDS("gain_s", summary_gain_s(summary, hot)), .heading = "~gain"},
        {CELL_INTEGER("slowest_rank", line->rank)},
        {CELL_NAME("leads_to", leads_to.text)},
        {CELL_WORDS(label.text), .heading = title.text},
    };
    TABLE_OPEN_ROW(table, NULL, cells);
    print_natives(table->sheet, line);
    table_close_row(table);
}

void summary_print_hot_lines(struct sheet *sheet, const struct summary *summary)
{
    const struct hot_lines *hot = &summary->hot_lines;
    bool has_words = sheet_has_words(sheet);
    size_t rows = has_words ? summary_squeezed(summary, HOT_LINES) : MOST_HOT_LINES;
    struct table table = table_begin(sheet, "hot_lines", NULL);
    size_t printed = 0;
    for (size_t i = 0; i < hot->count && printed < rows; i++) {
        /* A line that waits for a pool may be long, and yet come after a line that is too short. */
        if (hot_line_longest_s(&hot->list[i]) <= SMALLEST_SHARE * hot->total_s)
            continue;
        print_hot_line(&table, summary, &hot->list[i]);
        printed++;
        bool has_remark = has_words && remark_natives(&table, &hot->list[i].line, hot->total_s);
        if (has_remark && !summary->top)
            printed++;
    }
    table_end(&table);
}

void summary_json_user_line(struct json *json, const char *key, const struct summary *summary,
                            const struct user_line *line)
{
    if (!line->site) {
        json_text(json, key, NULL);
        return;
    }
    json_open(json, key, '{');
    json_name(json, "file", line->site->file);
    json_count(json, "line", wording_line_of(line->site));
    json_text(json, "source", user_lines_source(summary->user_lines, line->site));
    json_close(json, '}');
}
