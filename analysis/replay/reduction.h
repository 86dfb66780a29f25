/* The end of a replay: the processes combine their blame, their rounds and the critical path. */
#pragma once

#include "analysis/replay/context.h"

/* Collective, once all ranks have ended. */
void reduce_results(struct replay_context *context);
