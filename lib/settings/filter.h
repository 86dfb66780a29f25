/*
 * This module matches functions against lists of patterns and groups, as MPYPROF_MODULES, EXCLUDE,
 * GROUPS and LINES hold them.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#define FILTER_SEPARATORS ", ;\t\r\n"
#define FILTER_GROUP_NAMES "user, stdlib, numpy, scipy, mpi4py, io, imports, torch"

/* Returns where the next word of a list begins, or the list's end. */
static inline const char *filter_skip_separators(const char *list)
{
    return list + strspn(list, FILTER_SEPARATORS);
}

struct filter_subject {
    const char *name;
    const char *module;
    const char *file; /* of a C function, its library */
};

/*
 * If this is set, it hears of each pattern that matches, and of the list that the pattern is from.
 */
extern void (*filter_on_match)(const char *patterns, const char *pattern,
                               const struct filter_subject *subject);

/* If this is set, it decides what the group `user` holds, which may then be installed code too. */
extern bool (*filter_is_users_file)(const char *file);

/* Whether `name`, without its @, is a group's. */
bool filter_is_group(const char *name);

bool filter_matches(const char *patterns, const struct filter_subject *subject);
/* Does as filter_matches does, but a method also goes by its own name, without its class. */
bool filter_matches_method(const char *patterns, const struct filter_subject *subject);
bool filter_in_groups(const char *names, const struct filter_subject *subject);
