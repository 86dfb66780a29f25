#include "collector/shipped_code.h"

#include "common/cell_list.h"
#include "common/hash.h"
#include "common/python_paths.h"
#include "common/secrets.h"
#include "common/text.h"

#include <string.h>
#include <sys/param.h>

/* A function's first line is that of its first decorator. */
enum { MOST_DECORATOR_LINES = 40 };

bool shipped_code_is_lacking(const struct shipped_row *row)
{
    if (row->kind != FUNCTION_PYTHON && row->kind != FUNCTION_LINE)
        return false;
    return python_path_is_shipped(row->file) ||
           (row->kind == FUNCTION_LINE && strcmp(row->module, SOURCE_UNKNOWN) == 0);
}

void shipped_code_add_sender(struct shipped_code *code, const struct shipped_row *row,
                             const char *own_packages, int64_t started_unix_ns)
{
    /* A worker knows the sender's file too, but only the process that loaded it ran its top level.
     */
    if (row->kind != FUNCTION_PYTHON || strcmp(row->name, "<module>") != 0 || row->file[0] != '/' ||
        !python_code_is_own(row->file, row->module, own_packages))
        return;
    uint64_t key = hash_text(0, row->file);
    uint64_t place = map_get(&code->file_by_path, key);
    if (place) {
        struct sender_file *known = &code->files.items[place - 1];
        known->started_unix_ns = MIN(known->started_unix_ns, started_unix_ns);
        return;
    }
    struct sender_file file = {.path = strdup(row->file), .started_unix_ns = started_unix_ns};
    if (file.path && ARRAY_PUSH(code->files, file))
        map_put(&code->file_by_path, key, code->files.count);
    else
        free(file.path);
}

static void add_cell(const struct cell *cell, void *context)
{
    struct shipped_code *code = context;
    struct sender_file file = {.path = strdup(cell->name),
                               .was_read = true,
                               .text = strdup(cell->source),
                               .is_cell = true,
                               .line_offset = cell->line_offset};
    if (!file.path || !file.text || !ARRAY_PUSH(code->files, file)) {
        free(file.path);
        free(file.text);
        return;
    }
    secrets_mask_source(file.text);
    map_put(&code->file_by_path, hash_text(0, file.path), code->files.count);
}

void shipped_code_add_cells(struct shipped_code *code)
{
    cell_list_each(add_cell, code);
}

static struct source_cursor open_text(struct sender_file *file)
{
    if (!file->was_read) {
        struct source_version version = source_file_version(file->path);
        if (version.stamp && version.changed_unix_ns < file->started_unix_ns)
            file->text = source_file_read(file->path, version.stamp);
        file->was_read = true;
    }
    return (struct source_cursor){.text = file->text};
}

static size_t indent_of(const char *text)
{
    return strspn(text, " \t");
}

/* Copies the last part of a name, such as "<lambda>" from "f.<locals>.<lambda> #2". */
static void copy_last_name(char *last, size_t size, const char *name)
{
    const char *dot = strrchr(name, '.');
    const char *start = dot ? dot + 1 : name;
    text_format(last, size, "%.*s", (int)strcspn(start, " "), start);
}

static bool defines(const char *text, const char *name)
{
    text += indent_of(text);
    if (text_starts_with(text, "async "))
        text += strlen("async ");
    if (!text_starts_with(text, "def "))
        return false;
    text += strlen("def ");
    text += indent_of(text);
    return text_starts_with(text, name) && strspn(text + strlen(name), "([ ") > 0;
}

/* Returns the line of the function's definition if its code begins at `line`, and else 0. */
static int64_t find_definition(struct source_cursor *cursor, const char *name, int64_t line)
{
    char text[SOURCE_LINE_BYTES];
    if (!source_file_copy_line(cursor, line, text))
        return 0;
    if (strcmp(name, "<lambda>") == 0)
        return strstr(text, "lambda") ? line : 0;
    if (text[indent_of(text)] != '@')
        return defines(text, name) ? line : 0;
    for (int64_t next = line + 1;
         next < line + MOST_DECORATOR_LINES && source_file_copy_line(cursor, next, text); next++)
        if (strstr(text, "def "))
            return defines(text, name) ? next : 0;
    return 0;
}

/* A definition ends before the next statement that is indented no further than it is. */
static int64_t find_last_line(struct source_cursor *cursor, int64_t definition)
{
    char text[SOURCE_LINE_BYTES];
    source_file_copy_line(cursor, definition, text);
    size_t indent = indent_of(text);
    int64_t last = definition;
    bool is_in_string = false;
    for (int64_t line = definition + 1; source_file_copy_line(cursor, line, text); line++) {
        char first = text[indent_of(text)];
        if (!is_in_string && indent_of(text) <= indent && !strchr("#)]", first))
            break;
        last = line;
        for (const char *quotes = text; (quotes = strstr(quotes, "\"\"\"")); quotes += 3)
            is_in_string = !is_in_string;
    }
    return last;
}

static const char *place_function(struct shipped_code *code, const char *last_name, int64_t line)
{
    struct shipped_span span = {.first_line = line};
    size_t fitting = 0;
    for (size_t i = 0; i < code->files.count; i++) {
        struct source_cursor cursor = open_text(&code->files.items[i]);
        int64_t definition = find_definition(&cursor, last_name, line);
        if (!definition)
            continue;
        /* A later cell's definition has replaced an earlier cell's. */
        bool replaces = fitting && last_name[0] != '<' && code->files.items[span.file].is_cell &&
                        code->files.items[i].is_cell;
        if (!replaces)
            fitting++;
        span.file = i;
        span.last_line = find_last_line(&cursor, definition);
    }
    if (fitting != 1 || !ARRAY_PUSH(code->spans, span))
        return NULL;
    return code->files.items[span.file].path;
}

static const char *place_line(const struct shipped_code *code, int64_t line)
{
    const char *found = NULL;
    FOR_EACH (span, code->spans) {
        if (line < span->first_line || line > span->last_line)
            continue;
        const char *path = code->files.items[span->file].path;
        if (found && found != path)
            return NULL;
        found = path;
    }
    return found;
}

static bool copy_line(struct shipped_code *code, const char *path, int64_t line)
{
    uint64_t place = map_get(&code->file_by_path, hash_text(0, path));
    if (!place)
        return false;
    struct source_cursor cursor = open_text(&code->files.items[place - 1]);
    return source_file_copy_line(&cursor, line, code->line_text);
}

bool shipped_code_place(struct shipped_code *code, struct shipped_row *row, int pass)
{
    if (!shipped_code_is_lacking(row))
        return false;
    char name[SOURCE_LINE_BYTES];
    copy_last_name(name, sizeof name, row->name);
    /* Lines and comprehensions have no name in the source, so they follow their functions. */
    bool is_named =
        row->kind == FUNCTION_PYTHON && (name[0] != '<' || strcmp(name, "<lambda>") == 0);
    if (is_named != (pass == 0))
        return false;
    const char *file = row->file;
    if (is_named)
        file = place_function(code, name, row->line);
    else if (python_path_is_shipped(file))
        file = place_line(code, row->line);
    if (!file)
        return false;
    if (row->kind == FUNCTION_LINE) {
        if (!copy_line(code, file, row->line))
            return false;
        row->name = code->line_text;
        row->module = "";
    }
    uint64_t place = map_get(&code->file_by_path, hash_text(0, file));
    if (place)
        row->line += code->files.items[place - 1].line_offset;
    row->file = file;
    return true;
}

void shipped_code_free(struct shipped_code *code)
{
    FOR_EACH (file, code->files) {
        free(file->path);
        free(file->text);
    }
    free(code->files.items);
    free(code->spans.items);
    map_free(&code->file_by_path);
}
