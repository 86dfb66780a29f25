/* Passes over a stretch. Its messages and collectives are counted, so that later ones match. */
#pragma once

#include "analysis/replay/context.h"

/* For a cursor that has come to such a stretch. False if its timeline ends with that. */
bool skipping_run(struct replay_context *context, struct location *location);
/* One side of so many messages within it. Channel 0 is ignored. */
void skipping_count(struct replay_context *context, uint64_t channel, enum side side, int32_t peer,
                    int64_t count);
