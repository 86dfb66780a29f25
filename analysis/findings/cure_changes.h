/* This module turns a finding's cure into the changes with which the replay tries it. */
#pragma once

#include "analysis/findings/evidence.h"
#include "analysis/findings/finding.h"
#include "analysis/what_if/changes.h"

#define CURE_SAMPLING_ERROR 0.1 /* of a line's time */

/* Each cure is replayed in these ways. */
enum trial {
    TRIAL_OF_SAVING,
    TRIAL_OF_BALANCING,
    TRIAL_OF_LIMIT,  /* the whole cell goes, which no cure of it can better */
    TRIAL_OF_BURSTS, /* the longest calls of the cell's function lose the time */
    TRIALS
};

struct cure_size {
    bool is_measured;
    double work_s;
};

/*
 * The trials of one cure share these measurements, since each reads a rank's tables.
 * Zero-initialise them for each cure.
 */
struct cure_sizes {
    struct cure_size cell;
    struct cure_size lines[MOST_LIGHTENED_LINES];
};

/* Returns whether the cure names a line or a function that the replay can change. */
static inline bool cure_has_cell(const struct cure *cure)
{
    if (cure->site)
        return cure->site->line > 0;
    return cure->function != NULL;
}

/* Adds the changes to a scenario. Returns false, and adds none, if the replay cannot make them. */
bool cure_changes_add(struct changes *changes, int scenario, const struct evidence *evidence,
                      const struct finding *finding, struct cure_sizes *sizes, enum trial trial);

/* Returns the time that the cured run takes beyond what the replay of its changes shows. */
double cure_changes_added_s(const struct evidence *evidence, const struct cure *cure,
                            struct cure_sizes *sizes);
