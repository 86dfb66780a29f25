/* This module decides how much of the time in and between polls that find nothing is waiting. */
#pragma once

#include "analysis/replay/context.h"

/* Call this if the call under way is an event of polls that found nothing. */
void polls_note(struct replay_context *context, struct location *location);
/*
 * Call this on entering any call while a loop of polls is open. The call may show what that loop
 * was.
 */
void polls_settle(struct replay_context *context, struct location *location);
/*
 * Returns how long a thread waited between two times, without the work that it did between its
 * polls.
 */
int64_t polls_waiting_ns(const struct location *location, int64_t start_ns, int64_t end_ns);
