/*
 * This module charges waiting, and time on the critical path, to the program's own lines.
 *
 * The replay blames functions. A function's blame on a rank is shared among its lines by how much
 * longer each takes there than on the other ranks. Where the totals are too alike to explain the
 * waiting, the slow rank changes, and the lines are compared cell by cell. All of it is an
 * estimate.
 */
#pragma once

#include "analysis/ledger/line_grid.h"
#include "analysis/waits/waits.h"

struct line_cause {
    const struct function_profile *site; /* NULL where no line is known */
    const struct cause *cause;  /* without a line, this is the function's most blamed cause */
    double wait_s;              /* of all the ranks that wait */
    double cells_s[GRID_CELLS]; /* when the line caused that waiting; all 0 if this is not known */
    double critical_s;
    /* These ranks have most of the blame and of the critical path, and these are their amounts. */
    int64_t blamed_rank;
    int64_t critical_rank;
    double most_wait_s;
    double most_critical_s;
};

struct line_causes {
    ARRAY(struct line_cause) list; /* in no order; they add up to the replay's causes */
    struct map places;             /* maps a line or function to its index + 1 */
};

/* Zero-initialise `causes`. On failure the trace says why. Free them either way. */
bool line_causes_find(struct line_causes *causes, const struct waits *waits,
                      const struct line_grid *grid, struct user_lines *lines);
void line_causes_free(struct line_causes *causes);

/* Returns NULL if nothing is charged to the line. */
const struct line_cause *line_causes_of(const struct line_causes *causes,
                                        const struct function_profile *site);
