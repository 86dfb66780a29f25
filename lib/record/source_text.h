/* Lines of source, copied into the spool with their text before anyone edits the file. */
#pragma once

#include <stdint.h>

/* Holds the file that was read last. Zero-initialise it. */
struct source_text {
    uint64_t file; /* a hash of its path */
    char *contents;
    const char *text, *cursor; /* in those, or in a text that was kept */
    int line;                  /* that the cursor is at */
};

/* A function of the kind FUNCTION_LINE, or 0. Its text is the code's, or the file's, or empty. */
uint32_t source_text_intern(struct source_text *source, const char *file, uint64_t fingerprint,
                            int line);
void source_text_free(struct source_text *source);

/*
 * For code that has no file; any thread may call. Returns a lasting copy, or NULL if that text has
 * been kept for `file` before, or there is no room. A NULL `text` says that one is not known.
 */
const char *source_text_keep(const char *file, const char *text);
/* Stands for all code of a file that has no text assigned, until one of its texts is not kept. */
enum { SOURCE_TEXT_ANY_CODE = 0 };
void source_text_assign(const char *file, uint64_t fingerprint, const char *kept);
