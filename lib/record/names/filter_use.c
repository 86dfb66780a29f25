#include "lib/record/names/filter_use.h"

#include "lib/settings/settings.h"
#include "lib/spool/spool.h"

#include <string.h>

static const struct {
    const char *name;
    const char *patterns;
    bool needs_tracing;
} filters[] = {
    {"MODULES", settings.modules, true}, {"GROUPS", settings.groups, true},
    {"EXCLUDE", settings.exclude, true}, {"LINES", settings.lines, false},
    {"OWN", settings.own, false},
};

/*
 * This is a private copy, since a forked child's first function is matched before the child has a
 * spool.
 */
static char uses[sizeof spool->patterns];

static void note_match(const char *patterns, const char *pattern,
                       const struct filter_subject *subject)
{
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        char entry[sizeof uses];
        if (patterns != filters[i].patterns ||
            !TEXT_SET(entry, "-%s=%s ", filters[i].name, pattern))
            continue;
        char *found = strstr(uses, entry);
        if (found)
            *found = '+';
        if (found && spool)
            spool->patterns[found - uses] = '+';
    }
    /* The selection is not asked about what is excluded, yet it may match that too. */
    if (patterns == settings.exclude)
        settings_select(subject);
}

static void list_patterns(void)
{
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        if (filters[i].needs_tracing && !(settings.mode & MODE_TRACE))
            continue;
        for (const char *rest = filter_skip_separators(filters[i].patterns); *rest;
             rest = filter_skip_separators(rest)) {
            char entry[sizeof uses];
            int length = (int)strcspn(rest, FILTER_SEPARATORS);
            if (TEXT_SET(entry, "-%s=%.*s ", filters[i].name, length, rest) &&
                strlen(uses) + strlen(entry) < sizeof entry && !strstr(uses, entry))
                TEXT_ADD(uses, "%s", entry);
            rest += length;
        }
    }
}

void filter_use_start(void)
{
    if (!filter_on_match)
        list_patterns();
    memcpy(spool->patterns, uses, sizeof uses);
    filter_on_match = note_match;
}
