/*
 * This module masks tokens and passwords in text that is about to be recorded or shown.
 *
 * A secret is known by the name that it is given (secret_names.h), by being the user part of a URL,
 * or by its issuer's prefix. It becomes "***", or fewer stars if it was shorter, so the text is
 * changed in place and never grows. Line ends stay. Mask a text before cutting it, where possible.
 *
 * Nothing here allocates, locks or changes errno, so all of it is safe in a signal handler.
 */
#pragma once

#include <stddef.h>

/* Masks one path, URL, argument or name. */
void secrets_mask(char *text);

/*
 * Masks the words of a command, and joins them with spaces. Each word is terminated as in
 * /proc/PID/cmdline, and `words[length]` must be a terminator too.
 */
void secrets_mask_command(char *words, size_t length);

/*
 * Masks Python code, which must be given from its start, since a statement may span lines.
 * Expressions stay as they are.
 */
void secrets_mask_source(char *source);
