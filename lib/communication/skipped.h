/*
 * Counts the messages and collectives that are not recorded, as in a pause. They keep their places
 * in the matching order, so without the counts those that follow would be matched wrongly.
 */
#pragma once

#include "lib/record/tracks/timeline.h"

/* Any thread may call, before noting an operation. Counts it, or records the counts so far. */
void skipped_note(struct track *track, const struct envelope *envelope);
