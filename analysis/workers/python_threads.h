/*
 * This module finds the teams of Python threads in a few ranks and their children, and what the GIL
 * costs each of those ranks.
 */
#pragma once

#include "analysis/lines/user_lines.h"
#include "analysis/phases/phases.h"
#include "analysis/workers/gil_losses.h"
#include "analysis/workers/teams.h"

struct python_threads {
    /*
     * There is at most one loss for each rank that the phases looked at. It describes the process
     * that loses most, but its waiting and its saving are the whole rank's.
     */
    ARRAY(struct gil_loss) losses;
    double gil_s; /* the workers' waiting, as a mean over the ranks */
};

/* Adds the teams. On failure the trace says why. Free `threads` either way. */
bool python_threads_find(struct python_threads *threads, struct teams *teams,
                         struct user_lines *lines, const struct phases *phases);
void python_threads_free(struct python_threads *threads);
