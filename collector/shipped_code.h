/*
 * This module finds the source of code that reached a worker without its file. Such code keeps its
 * name and its line numbers, so it is looked for among the files of the program that sent it. An
 * answer is given only if exactly one file fits, and that file has not changed since its program
 * began.
 */
#pragma once

#include "common/array.h"
#include "common/map.h"
#include "common/source_file.h"
#include "format/kinds.h"

struct sender_file {
    char *path;
    int64_t started_unix_ns; /* of the process that ran it */
    bool was_read;
    char *text; /* NULL if it cannot be had */
    bool is_cell;
    int line_offset; /* of a cell */
};

/* The lines of a function that has been placed. */
struct shipped_span {
    size_t file;
    int64_t first_line;
    int64_t last_line;
};

/* Zero-initialise this state. When memory runs short, less code is found. */
struct shipped_code {
    ARRAY(struct sender_file) files;
    struct map file_by_path; /* index + 1 */
    ARRAY(struct shipped_span) spans;
    char line_text[SOURCE_LINE_BYTES];
};

/* A function or a line of source. The texts are the caller's. */
struct shipped_row {
    enum function_kind kind;
    const char *name;
    const char *file;
    const char *module;
    int64_t line;
};

/* Whether the row lacks its file, or the text of its line. */
bool shipped_code_is_lacking(const struct shipped_row *row);

/* Takes note of a function's file, if it is one of the program's own. */
void shipped_code_add_sender(struct shipped_code *code, const struct shipped_row *row,
                             const char *own_packages, int64_t started_unix_ns);

/*
 * Adds a notebook's cells, if a notebook is being profiled. If several cells fit, the latest
 * counts.
 */
void shipped_code_add_cells(struct shipped_code *code);

enum { SHIPPED_CODE_PASSES = 2 };

/*
 * Once all senders have been added, call this for every row in pass 0, and then in pass 1. If it
 * returns true, the row has its file, line and text, which last until the next call.
 */
bool shipped_code_place(struct shipped_code *code, struct shipped_row *row, int pass);
void shipped_code_free(struct shipped_code *code);
