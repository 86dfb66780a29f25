/*
 * This module chooses the few things about a run that are most worth changing.
 *
 * Each candidate (candidates.h) looks at the evidence alone, and proposes findings, each with a
 * cure. The replay tries those cures (cures.h). The selection then takes one finding after another,
 * the deepest and largest first. A finding that has little left to save once those before it are
 * cured is their symptom, and is not shown.
 */
#pragma once

#include "analysis/findings/evidence.h"
#include "analysis/findings/finding.h"

enum { MOST_SHOWN_FINDINGS = 3, MOST_FINDINGS = 32 }; /* JSON has all of them */

/* This is an imbalance that is no finding, since the speed of the cores explains it. */
struct slow_core {
    double lost_s; /* 0 if there is none */
    int64_t rank;  /* TRACE_UNKNOWN if one core after another is slow */
    double speed;  /* of that rank's core, over a waiting rank's */
};

struct findings {
    struct slow_core slow_core;
    size_t count;
    struct finding list[MOST_FINDINGS]; /* by saving, and causes before their symptoms */
};

/* This may replay the trace again, in this process alone. On failure the trace says why. */
bool findings_make(struct findings *findings, const struct evidence *evidence);

/* Returns how many of the list's first findings the text and the report explain. */
static inline size_t findings_shown(const struct findings *findings)
{
    size_t count = 0;
    while (count < findings->count && count < MOST_SHOWN_FINDINGS &&
           !findings->list[count].is_second_cure)
        count++;
    return count;
}
