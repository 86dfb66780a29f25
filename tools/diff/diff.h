/* mpyprof-diff: what the comparison found, and the ways of printing it. */
#pragma once

#include "analysis/comparison/changes.h"
#include "analysis/comparison/scaling.h"

struct diff {
    size_t top; /* 0: as the format sees fit */
    struct runs runs;
    ARRAY(struct changes) comparisons; /* one for each number of ranks that both sides have */
    size_t scaling_count;
    struct scaling scalings[2];
};

void diff_print_text(const struct diff *diff);
void diff_print_json(const struct diff *diff);

/* NULL if unknown. */
const char *diff_direction_name(enum direction direction);
