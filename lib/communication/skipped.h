/*
 * Counts the messages and collectives that are not recorded, as in a pause. They keep their places
 * in MPI's order, so without the counts those that follow would be matched wrongly.
 */
#pragma once

#include "lib/record/timeline.h"

/* Any thread may call, just before an operation goes to its track. On a recorded one, adds the
 * counts. */
void skipped_note(struct track *track, const struct envelope *envelope);
