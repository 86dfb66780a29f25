#include "tools/summary/findings/manual.h"

#include "tools/summary/findings/words.h"

#include <stdio.h>

#define FENCE "```"
enum { MOST_BLOCK_BYTES = 4096, CODE_INDENT = 4 };

static const char manual[] = {
#include "tools/summary/findings/manual.inc"
};

#define LISTED(id, name) FINDING_##id,
static const enum finding_kind all_kinds[] = {FINDING_KINDS(LISTED)};

/* A block is a paragraph on one line, or else lines of code that each end with a line break. */
struct block {
    bool is_code;
    bool is_output; /* The code is an example of the summary, which is as wide as the screen. */
    char text[MOST_BLOCK_BYTES];
};

static int line_length(const char *line)
{
    return (int)strcspn(line, "\n");
}

static const char *next_line(const char *line)
{
    const char *end = line + line_length(line);
    return *end ? end + 1 : end;
}

/* Returns the text that follows the kind's heading, which is empty if the manual lacks it. */
static const char *find_section(enum finding_kind kind)
{
    char heading[64];
    TEXT_SET(heading, "\n### %s\n", summary_word_kind(kind));
    const char *found = strstr(manual, heading);
    return found ? found + strlen(heading) : "";
}

/* Reads the block at `line`. Returns the line after it, or NULL if the section has ended. */
static const char *read_block(const char *line, struct block *block)
{
    line += strspn(line, "\n");
    if (!*line || *line == '#')
        return NULL;
    block->is_code = text_starts_with(line, FENCE);
    block->is_output = text_starts_with(line, FENCE "text");
    block->text[0] = '\0';
    if (block->is_code) {
        for (line = next_line(line); *line && !text_starts_with(line, FENCE);
             line = next_line(line))
            TEXT_ADD(block->text, "%.*s\n", line_length(line), line);
        return next_line(line);
    }
    for (; line_length(line) > 0; line = next_line(line))
        TEXT_ADD(block->text, "%s%.*s", block->text[0] ? " " : "", line_length(line), line);
    return line;
}

static void print_indented(const char *code)
{
    for (const char *line = code; *line; line = next_line(line))
        printf("%*s%.*s\n", line_length(line) ? CODE_INDENT : 0, "", line_length(line), line);
}

static void print_section(enum finding_kind kind)
{
    struct block block;
    puts(summary_word_kind(kind));
    for (const char *rest = find_section(kind); (rest = read_block(rest, &block));) {
        putchar('\n');
        if (block.is_output)
            fputs(block.text, stdout);
        else if (block.is_code)
            print_indented(block.text);
        else
            summary_print_wrapped("", block.text);
    }
}

static const enum finding_kind *find_kind(const char *name, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(all_kinds); i++) {
        const char *known = summary_word_kind(all_kinds[i]);
        if (strlen(known) == length && strncmp(known, name, length) == 0)
            return &all_kinds[i];
    }
    return NULL;
}

bool manual_print_sections(const char *names, struct failure *failure)
{
    if (strcmp(names, "list") == 0) {
        for (size_t i = 0; i < COUNT_OF(all_kinds); i++)
            puts(summary_word_kind(all_kinds[i]));
        return true;
    }
    enum finding_kind asked[COUNT_OF(all_kinds)];
    size_t count = 0;
    for (const char *name = names; name;) {
        size_t length = strcspn(name, ",");
        const enum finding_kind *kind = find_kind(name, length);
        if (!kind) {
            TEXT_SET(failure->text,
                     "no kind of finding is called '%.*s'; --explain list names them", (int)length,
                     name);
            return false;
        }
        if (count == COUNT_OF(asked)) {
            TEXT_SET(failure->text, "--explain takes at most %zu kinds", count);
            return false;
        }
        asked[count++] = *kind;
        name = name[length] ? name + length + 1 : NULL;
    }
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            putchar('\n');
        print_section(asked[i]);
    }
    return true;
}

void manual_json_section(struct json *json, const char *key, enum finding_kind kind)
{
    struct block block;
    json_open(json, key, '[');
    for (const char *rest = find_section(kind); (rest = read_block(rest, &block));) {
        json_open(json, NULL, '{');
        json_flag(json, "code", block.is_code);
        json_text(json, "text", block.text);
        json_close(json, '}');
    }
    json_close(json, ']');
}
