/*
 * This module writes JSON to standard output. `key` is NULL within an array and for the outermost
 * value. If `json` is NULL, nothing is written.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct json {
    bool compact; /* also safe within a page's <script> */
    int depth;
    bool needs_comma;
};

/* `bracket` is '{' or '[' to open, and '}' or ']' to close. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

/* NULL, NaN and a negative count are written as null. Bytes that are not UTF-8 become \xNN. */
void json_text(struct json *json, const char *key, const char *text);
/* This writes an empty text as null too. */
void json_name(struct json *json, const char *key, const char *text);
void json_real(struct json *json, const char *key, double value);
void json_count(struct json *json, const char *key, int64_t count);
void json_integer(struct json *json, const char *key, int64_t value);
void json_integers(struct json *json, const char *key, const int64_t *values, size_t count);
void json_flag(struct json *json, const char *key, bool value);
