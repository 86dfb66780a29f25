/* Turns a finding's cure into the changes with which the replay tries it. */
#pragma once

#include "analysis/findings/evidence.h"
#include "analysis/findings/finding.h"
#include "analysis/what_if/changes.h"

#define CURE_SAMPLING_ERROR 0.1 /* of a line's time */

/* The ways in which each cure is replayed. */
enum trial {
    TRIAL_OF_SAVING,
    TRIAL_OF_BALANCING,
    TRIAL_OF_LIMIT,  /* the whole cell goes, which no cure of it can better */
    TRIAL_OF_BURSTS, /* the longest calls of the cell's function lose the time */
    TRIALS
};

/* Whether the cure names a line or a function that the replay can change. */
static inline bool cure_has_cell(const struct cure *cure)
{
    return cure->site ? cure->site->line > 0 : cure->function != NULL;
}

/* Adds the changes to a scenario. Returns false, and adds none, if the replay cannot make them. */
bool cure_changes_add(struct changes *changes, int scenario, const struct evidence *evidence,
                      const struct finding *finding, enum trial trial);

/* The time that the cured run takes beyond what those changes leave. */
double cure_changes_added_s(const struct evidence *evidence, const struct cure *cure);
