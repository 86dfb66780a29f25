#include "analysis/tiny_calls.h"

#include <ctype.h>

#define NOTABLE_OVERHEAD 0.03 /* of a rank's time */
#define NOTABLE_S 0.01
#define TINY_S 2e-6 /* of a call's own time */
#define SMALLEST_SHARE 0.05
enum { MOST_PATTERNS = 3 };

/* The pattern is for pasting into a shell, so a name with anything odd in it is not proposed. */
static bool is_plain(const char *name)
{
    for (const char *cursor = name; *cursor; cursor++)
        if (!isalnum((unsigned char)*cursor) && !strchr("_.<>", *cursor))
            return false;
    return name[0];
}

static bool is_tiny(const struct function_profile *function)
{
    return (function->kind == FUNCTION_PYTHON || function->kind == FUNCTION_C) &&
           function->exclusive_sum_s < TINY_S * (double)function->calls &&
           is_plain(function->module) && is_plain(function->name);
}

/* A module of tiny calls alone is excluded whole. Returns how many calls the pattern covers. */
static int64_t propose(const struct profile *profile, const struct function_profile *function,
                       char *pattern, size_t size)
{
    int64_t calls = 0, members = 0;
    double own_s = 0;
    for (size_t i = 0; i < profile->ranked.count; i++) {
        const struct function_profile *other = profile->ranked.items[i];
        if (strcmp(other->module, function->module) == 0) {
            calls += other->calls;
            own_s += other->exclusive_sum_s;
            members += other->calls > function->calls / 20;
        }
    }
    bool whole =
        members > 1 && own_s < TINY_S * (double)calls && strcmp(function->module, "__main__") != 0;
    text_format(pattern, size, "%s:%s", function->module, whole ? "*" : function->name);
    return whole ? calls : function->calls;
}

static bool is_proposed(const char *exclude, const struct function_profile *function)
{
    char list[sizeof((struct tiny_calls){0}.exclude) + 2], whole[TRACE_MAX_TEXT_BYTES],
        single[2 * TRACE_MAX_TEXT_BYTES];
    TEXT_SET(list, ",%s,", exclude);
    TEXT_SET(whole, ",%s:*,", function->module);
    TEXT_SET(single, ",%s:%s,", function->module, function->name);
    return strstr(list, whole) || strstr(list, single);
}

struct tiny_calls tiny_calls_find(const struct profile *profile)
{
    struct tiny_calls found = {""};
    bool notable = false;
    FOR_EACH (rank, profile->ranks)
        notable |=
            rank->overhead_s > NOTABLE_S && rank->overhead_s > NOTABLE_OVERHEAD * rank->lifetime_s;
    double calls = 0;
    for (size_t i = 0; i < profile->ranked.count; i++)
        calls += profile->ranked.items[i]->estimated ? 0 : (double)profile->ranked.items[i]->calls;
    for (int round = 0; round < MOST_PATTERNS && notable; round++) {
        const struct function_profile *most = NULL;
        for (size_t i = 0; i < profile->ranked.count; i++) {
            const struct function_profile *function = profile->ranked.items[i];
            if ((double)function->calls > SMALLEST_SHARE * calls &&
                (!most || function->calls > most->calls) && is_tiny(function) &&
                !is_proposed(found.exclude, function))
                most = function;
        }
        char pattern[2 * TRACE_MAX_TEXT_BYTES];
        int64_t covered = most ? propose(profile, most, pattern, sizeof pattern) : 0;
        if (!covered || strlen(found.exclude) + strlen(pattern) + 2 > sizeof found.exclude)
            break;
        TEXT_ADD(found.exclude, "%s%s", round ? "," : "", pattern);
        found.share += (double)covered / calls;
    }
    return found.share >= 0.5 ? found : (struct tiny_calls){""};
}
