/*
 * This module gives each function one id across the ranks. A function's hash picks the writer that
 * numbers it and writes its row. Names are forwarded to that writer in log2(size) steps, and
 * duplicates are merged on the way, so that no writer receives from all the others.
 */
#pragma once

#include "collector/rank.h"
#include "collector/table.h"
#include "common/process_group.h"

enum { NAMES_MOST_STEPS = 31 };

/*
 * Functions that share a file, line and name are told apart by their module, or else by a number.
 */
struct named_function {
    const struct spool_function *record;
    uint64_t place;
    uint32_t order;
    uint32_t alike_before;
    bool shows_module;
};

struct names {
    ARRAY(struct named_function) functions; /* this writer's share, by id */
    byte_buffer received[NAMES_MOST_STEPS];
};

/* Sets the `id` of every function that is used. This is collective. */
bool names_unify(struct names *names, const struct process_group *group, struct rank *ranks,
                 size_t rank_count, struct failure *failure);
void names_add_rows(const struct names *names, struct table *table);
void names_free(struct names *names);
