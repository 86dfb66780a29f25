/*
 * Gives each function one id across the ranks. A function's hash picks the member that numbers it
 * and writes its row. Names travel there a bit of the distance at a time, and those that meet on
 * the way go on as one, so no member hears from all.
 */
#pragma once

#include "collector/rank.h"
#include "collector/table.h"
#include "common/process_group.h"

enum { NAMES_MOST_STEPS = 31 };

struct names {
    ARRAY(const struct spool_function *)
    functions; /* this member's share, in the order of the ids */
    byte_buffer received[NAMES_MOST_STEPS];
};

/* Collective. Sets the `id` of every function that is used. */
bool names_unify(struct names *names, const struct process_group *group, struct rank *ranks,
                 size_t rank_count, struct failure *failure);
void names_add_rows(const struct names *names, struct table *table);
void names_free(struct names *names);
