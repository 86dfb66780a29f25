/* Lines of source, copied into the spool with their text before anyone edits the file. */
#pragma once

#include <stdint.h>

/* Holds the file that was read last. Zero-initialise it. */
struct source_text {
    uint64_t file; /* a hash of its path */
    char *text;
    const char *cursor;
    int line; /* that the cursor is at */
};

/* A function of the kind FUNCTION_LINE, or 0. It has no text if the file cannot be read. */
uint32_t source_text_intern(struct source_text *source, const char *file, int line);
void source_text_free(struct source_text *source);
