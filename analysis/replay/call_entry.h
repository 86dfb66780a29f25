/* Entering a call: its operations are posted for matching, and become its dependencies. */
#pragma once

#include "analysis/replay/context.h"

void call_enter(struct replay_context *context, struct location *location);
