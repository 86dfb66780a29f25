#include "lib/record/filter_use.h"

#include "lib/settings/settings.h"
#include "lib/spool/spool.h"

#include <string.h>

static const struct {
    const char *name, *patterns;
    bool needs_tracing;
} filters[] = {
    {"MODULES", settings.modules, true},
    {"GROUPS", settings.groups, true},
    {"EXCLUDE", settings.exclude, true},
    {"LINES", settings.lines, false},
};

static void note_match(const char *patterns, const char *pattern,
                       const struct filter_subject *subject)
{
    for (size_t i = 0; i < COUNT_OF(filters) && spool; i++) {
        char entry[sizeof spool->patterns];
        if (patterns != filters[i].patterns ||
            !TEXT_SET(entry, "-%s=%s ", filters[i].name, pattern))
            continue;
        char *found = strstr(spool->patterns, entry);
        if (found)
            *found = '+';
    }
    /* The selection is not asked about what is excluded, yet it may match that too. */
    if (patterns == settings.exclude)
        settings_select(subject);
}

void filter_use_start(void)
{
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        if (filters[i].needs_tracing && !(settings.mode & MODE_TRACE))
            continue;
        for (const char *rest = filters[i].patterns; *(rest += strspn(rest, FILTER_SEPARATORS));) {
            char entry[sizeof spool->patterns];
            int length = (int)strcspn(rest, FILTER_SEPARATORS);
            if (TEXT_SET(entry, "-%s=%.*s ", filters[i].name, length, rest) &&
                strlen(spool->patterns) + strlen(entry) < sizeof entry &&
                !strstr(spool->patterns, entry))
                TEXT_ADD(spool->patterns, "%s", entry);
            rest += length;
        }
    }
    filter_on_match = note_match;
}
