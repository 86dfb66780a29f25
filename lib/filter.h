/* Lists of patterns and groups, as MPYPROF_MODULES, EXCLUDE, GROUPS and LINES hold them. */
#ifndef MPYPROF_FILTER_H
#define MPYPROF_FILTER_H

#include <stdbool.h>

#define FILTER_SEPARATORS ", ;\t\r\n"
#define FILTER_GROUP_NAMES "user, stdlib, numpy, scipy, mpi4py, io, imports, torch"

struct filter_subject {
    const char *name, *module;
    const char *file; /* of a C function, its library */
};

/* Whether `name`, without its @, is a group's. */
bool filter_is_group(const char *name);

/* All read the process's settings. */
bool filter_has_selection(void);
/* By name, in MODULES or GROUPS. */
bool filter_selects(const struct filter_subject *subject);
bool filter_excludes(const struct filter_subject *subject);
bool filter_times_lines(const struct filter_subject *subject);

#endif
