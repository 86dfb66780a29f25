#include "tools/json.h"

#include "common/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/param.h>

/* Values that are nested no deeper than this get a line each. */
enum { LINED_DEPTH = 2 };

static void print_string(const struct json *json, const char *text)
{
    putchar_unlocked('"');
    while (*text) {
        uint32_t code;
        size_t length = text_decode(text, &code);
        if (!length)
            printf("\\\\x%02x", (unsigned char)*text);
        else if (code == '"' || code == '\\')
            printf("\\%c", (char)code);
        else if (code >= 0x20 && code < 0x7f && !(code == '<' && json->compact))
            putchar_unlocked((char)code);
        else if (code < 0x10000)
            printf("\\u%04x", code);
        else
            printf("\\u%04x\\u%04x", 0xd800 + ((code - 0x10000) >> 10), 0xdc00 + (code & 0x3ff));
        text += MAX(length, 1);
    }
    putchar_unlocked('"');
}

/* Returns whether the value is wanted. */
static bool begin_value(struct json *json, const char *key)
{
    if (!json)
        return false;
    if (json->needs_comma)
        putchar_unlocked(',');
    if (!json->compact && json->depth && json->depth <= LINED_DEPTH)
        printf("\n%*s", json->depth, "");
    else if (!json->compact && json->needs_comma)
        putchar_unlocked(' ');
    if (key) {
        print_string(json, key);
        fputs(json->compact ? ":" : ": ", stdout);
    }
    json->needs_comma = true;
    return true;
}

void json_open(struct json *json, const char *key, char bracket)
{
    if (!begin_value(json, key))
        return;
    putchar(bracket);
    json->depth++;
    json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
    if (!json)
        return;
    if (--json->depth < LINED_DEPTH && json->needs_comma && !json->compact)
        printf("\n%*s", json->depth, "");
    putchar(bracket);
    json->needs_comma = true;
    if (!json->depth)
        putchar('\n');
}

void json_text(struct json *json, const char *key, const char *text)
{
    if (!begin_value(json, key))
        return;
    if (text)
        print_string(json, text);
    else
        fputs("null", stdout);
}

void json_name(struct json *json, const char *key, const char *text)
{
    if (text && !text[0])
        text = NULL;
    json_text(json, key, text);
}

void json_real(struct json *json, const char *key, double value)
{
    if (!isfinite(value))
        json_text(json, key, NULL);
    else if (begin_value(json, key))
        printf("%.*g", json->compact ? 6 : 12, value);
}

void json_count(struct json *json, const char *key, int64_t count)
{
    if (count < 0)
        json_text(json, key, NULL);
    else
        json_integer(json, key, count);
}

void json_integer(struct json *json, const char *key, int64_t value)
{
    if (begin_value(json, key))
        printf("%" PRId64, value);
}

void json_integers(struct json *json, const char *key, const int64_t *values, size_t count)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < count; i++)
        json_integer(json, NULL, values[i]);
    json_close(json, ']');
}

void json_flag(struct json *json, const char *key, bool value)
{
    if (begin_value(json, key))
        fputs(value ? "true" : "false", stdout);
}
