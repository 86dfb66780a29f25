/*
 * Gives each function one id across the ranks. A function's hash picks the member that numbers it
 * and writes its row, so no member sees more than its share of the names.
 */
#ifndef MPYPROF_NAMES_H
#define MPYPROF_NAMES_H

#include "collector/rank.h"
#include "collector/table.h"
#include "common/team.h"

/* This member's share, in the order of the ids. */
struct names {
    char *received;
    ARRAY(const struct spool_function *) functions;
};

/* Collective. Sets the `id` of every function that is used. */
bool names_unify(struct names *names, const struct team *team, struct rank *ranks,
                 size_t rank_count, struct failure *failure);
void names_add_rows(const struct names *names, struct table *table);
void names_free(struct names *names);

#endif
