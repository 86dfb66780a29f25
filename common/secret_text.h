/* This module finds and masks the secrets in text that is not code. secrets.c builds on it. */
#pragma once

#include "common/secret_names.h"

/* These options take a value such as "name:password". */
#define SECRET_TEXT_LOGIN_OPTIONS "-u --user --proxy-user "

/* A text that is rewritten in place, from left to right. Nothing before `unread` may be read. */
struct masking {
    char *written;
    const char *unread;
};

struct stretch {
    const char *start;
    const char *end;
};

/* Keeps all that precedes `end`. */
void secret_text_keep(struct masking *masking, const char *end);
/* Keeps all that precedes the secret, and masks the secret. */
void secret_text_hide(struct masking *masking, struct stretch secret);
/* Whether a value is a secret, given its name's secrecy. "true" and mere punctuation never are. */
bool secret_text_is_secret(enum secrecy secrecy, struct stretch value);
/* Masks what it finds within `text`. In a template, a value such as {token} is only a field. */
void secret_text_scan(struct masking *masking, struct stretch text, bool is_template);

static inline size_t stretch_length(struct stretch stretch)
{
    return (size_t)(stretch.end - stretch.start);
}

static inline bool stretch_is_among(struct stretch word, const char *list)
{
    return secret_names_list_has(list, word.start, stretch_length(word));
}

static inline bool ascii_is_one_of(char c, const char *set)
{
    while (*set && *set != c)
        set++;
    return *set;
}
