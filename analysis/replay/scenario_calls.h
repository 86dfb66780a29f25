/*
 * This module moves a thread's clocks through a call that communicates, in each scenario of a
 * what-if replay.
 */
#pragma once

#include "analysis/replay/context.h"

/* Notes which scenarios change the network or the waiting. Call this before the replay. */
void scenario_calls_start(struct replay_context *context);
/* Call this as a call is left, once its dependencies have their other sides. */
void scenario_calls_leave(const struct replay_context *context, struct location *location);
/*
 * Finds when each scenario's run would end. This is collective, and comes once all ranks have
 * ended.
 */
void scenario_calls_finish(struct replay_context *context);
