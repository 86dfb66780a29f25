/*
 * This module moves the waiting between polls to communication in the ranks' divisions of time. A
 * rank's totals count all time outside communication calls as useful, and only the replay can tell
 * how much of it is such waiting.
 */
#pragma once

#include "analysis/waits/waits.h"

/*
 * Call it once, after the replay. Returns whether the divisions have changed, and then all that was
 * made from them must be made again. On failure the trace says why.
 */
bool between_polls_settle(struct profile *profile, struct waits *waits);
