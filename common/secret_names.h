/*
 * This module tells from the name of an option, variable, header or field whether its value is a
 * secret.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum secrecy {
    SECRECY_NONE,
    /* The name has ordinary meanings too, as "key" and "sig" do, so a small number is no secret. */
    SECRECY_LIKELY,
    SECRECY_CERTAIN,
};

/*
 * The name's words may be joined by punctuation or in camel case. This is safe in a signal handler.
 */
enum secrecy secret_names_judge(const char *name, size_t length);

/* Whether `word` is in `list`, whatever its case. A space follows each of the list's words. */
bool secret_names_list_has(const char *list, const char *word, size_t length);

/* Unlike the functions of <ctype.h>, these ignore the program's locale. */
static inline bool ascii_is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static inline bool ascii_is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static inline bool ascii_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool ascii_is_alphanumeric(char c)
{
    return ascii_is_lower(c) || ascii_is_upper(c) || ascii_is_digit(c);
}
