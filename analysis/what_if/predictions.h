/*
 * This module plans the scenarios of one summary: the user's changes, each hot line's removal, and
 * cures that findings may advise. They are chosen before the replay, and each then gives a saving.
 */
#pragma once

#include "analysis/ledger/hot_lines.h"
#include "analysis/replay/results.h"

enum {
    SCENARIO_OF_USER,
    SCENARIO_AT_ONCE,
    SCENARIO_WITHOUT_BARRIERS,
    SCENARIO_OF_FIRST_RELIEF, /* of the ranks that spend longest in an unbalanced function */
    SCENARIO_OF_FIRST_LINE = SCENARIO_OF_FIRST_RELIEF + 3, /* the further hot lines follow */
};

/*
 * Returns why the run cannot be replayed with a change, or NULL if nothing in its totals forbids
 * that.
 */
const char *predictions_obstacle(const struct profile *profile);

/*
 * `changes` holds the user's changes. This completes them, and adds the rest unless there is an
 * obstacle. A change that names nothing in the trace is a failure, which the trace then holds.
 */
bool predictions_plan(struct changes *changes, const struct profile *profile,
                      const struct own_code *own, const struct hot_lines *hot);

/*
 * Call this after the replay. It works as predictions_obstacle does, but also heeds what the replay
 * found.
 */
const char *predictions_refusal(const struct replay *replay, const struct profile *profile);
/*
 * Returns the runtime that a scenario would save, or NaN if there is no such scenario or a refusal.
 */
double predictions_saving_s(const struct replay *replay, const struct profile *profile,
                            int scenario);

/*
 * Returns what would be saved if the ranks that are slow in a function did not run it at all, or
 * NaN.
 */
double predictions_relief_s(const struct replay *replay, const struct profile *profile,
                            const struct function_profile *function);
