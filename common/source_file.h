/*
 * This module reads source files for quoting, and tells whether a file is still the one that a run
 * used.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* At most this many bytes of a line are recorded, with its terminator. */
enum { SOURCE_LINE_BYTES = 256 };

/* A line has this as its module if the text that ran was looked for and could not be had. */
#define SOURCE_UNKNOWN "<unknown text>"

struct source_version {
    uint64_t stamp; /* differs once the path leads to other contents; 0 if there is no such file */
    int64_t changed_unix_ns;
};

struct source_version source_file_version(const char *path);

/*
 * Returns the file's text with its secrets masked, for the caller to free. Returns NULL unless the
 * file still has `stamp`.
 */
char *source_file_read(const char *path, uint64_t stamp);

/* A cursor is a place in a text. Set `text`, and leave the other fields 0. */
struct source_cursor {
    const char *text;
    const char *at;
    int64_t line;
};

/*
 * Copies a line, counted from 1 as Python does. Past the end, it makes the copy empty and returns
 * false.
 */
bool source_file_copy_line(struct source_cursor *cursor, int64_t line,
                           char copy[SOURCE_LINE_BYTES]);
