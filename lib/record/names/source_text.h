/*
 * This module copies lines of source into the spool, with their secrets masked. A line gets the
 * text that ran, or none. A file is read only when a line of it is wanted, and only if it is still
 * the version that was loaded. Where that could not be told later, the text is kept as the code is
 * loaded. Any thread may call.
 */
#pragma once

#include "common/source_file.h"

/* This holds the file that was read last. Zero-initialise it. */
struct source_text {
    uint64_t file; /* a hash of its path and version */
    char *contents;
    struct source_cursor cursor; /* in `contents`, or in a text that was kept */
};

/* Call it before any of the program's code is loaded. `script` is the main one, or NULL. */
void source_text_start(const char *script);
/* Notes that code of this file has just been loaded. If it returns false, keep the code's text. */
bool source_text_note_load(const char *file);
/*
 * Returns the file's text, which the caller frees. It is NULL if the file has changed since the run
 * began.
 */
char *source_text_read_if_old(const char *file);
/* Whether the file's lines come only from kept texts, which are found by a code's fingerprint. */
bool source_text_is_kept(const char *file);

/*
 * Returns a function of the kind FUNCTION_LINE, or 0. Its text is the code's, or the file's, or
 * empty.
 */
uint32_t source_text_intern(struct source_text *source, const char *file, uint64_t fingerprint,
                            int line);
void source_text_free(struct source_text *source);

/*
 * Keeps the text of code that has no file to read later. It returns a lasting copy, or NULL if that
 * text has been kept for `file` before, or there is no room. A NULL `text` says that some text of
 * the file is not known.
 */
const char *source_text_keep(const char *file, const char *text);
/* Returns the copy that an earlier source_text_keep made, or NULL. */
const char *source_text_find_kept(const char *file, const char *text);
/*
 * This fingerprint stands for all code of a file that has no text assigned, until one of the file's
 * texts is not kept.
 */
enum { SOURCE_TEXT_ANY_CODE = 0 };
void source_text_assign(const char *file, uint64_t fingerprint, const char *kept);
