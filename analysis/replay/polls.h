/* Polls that find nothing: which of the time in them and between them is waiting. */
#pragma once

#include "analysis/replay/context.h"

/* For a call under way that is an event of such polls. */
void polls_note(struct replay_context *context, struct location *location);
/* On entering the call that follows a slow loop of polls, which shows what that loop was. */
void polls_settle(struct replay_context *context, struct location *location);
