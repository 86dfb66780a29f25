/*
 * This module counts the messages and collectives that are not recorded, as in a pause. They keep
 * their places in the matching order, so without the counts those that follow would be matched
 * wrongly.
 */
#pragma once

#include "lib/record/tracks/timeline.h"

/*
 * Any thread may call this, before it notes an operation. On a scratch track the operation is
 * counted, and on any other track the counts so far are recorded.
 */
void skipped_note(struct track *track, const struct envelope *envelope);
