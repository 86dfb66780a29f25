/*
 * This module passes over a stretch that is not replayed. It counts the stretch's messages and
 * collectives, so that later ones match.
 */
#pragma once

#include "analysis/replay/context.h"

/*
 * Call this for a cursor that has come to such a stretch. Returns false if the cursor's timeline
 * ends with the stretch.
 */
bool skipping_run(struct replay_context *context, struct location *location);
/* Counts one side of `count` messages within the stretch. Channel 0 is ignored. */
void skipping_count(struct replay_context *context, uint64_t channel, enum side side, int32_t peer,
                    int64_t count);
