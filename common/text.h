/*
 * This module formats text within bounds, writes messages to the user, and does the escaping that
 * keeps users' names harmless.
 */
#pragma once

#include "common/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* These two always terminate the text, and return false if they had to cut it. */
bool text_format(char *text, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);
bool text_append(char *text, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

#define TEXT_SET(array, ...) text_format(array, sizeof(array), __VA_ARGS__)
#define TEXT_ADD(array, ...) text_append(array, sizeof(array), __VA_ARGS__)

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Returns the length of the UTF-8 character at `text`, or 0 if it is invalid or the terminator. */
size_t text_decode(const char *text, uint32_t *code_point);

/* Copies `text` with control characters and invalid bytes spelt as \xNN. */
void text_printable(char *printable, size_t size, const char *text);

/*
 * Writes "mpyprof: ..." to standard error as one printable line. It keeps errno, and never raises
 * SIGPIPE.
 */
void text_say(const char *format, ...) PRINTF_LIKE(1, 2);

/* A failure says why something failed, in words for the user. */
struct failure {
    char text[1024];
};

/* Notes the cause, unless the failure has one already. Always returns false. */
bool failure_set(struct failure *failure, const char *format, ...) PRINTF_LIKE(2, 3);
