/* Leaving a call: whom it waited for, for how long, and because of what. */
#pragma once

#include "analysis/replay/context.h"

/*
 * Returns NULL once the call has been left. If it is too early to tell whom the call waited for,
 * does nothing and returns the queue to sleep on, unless it `is_forced` to go by what is known.
 * The caller promises that no other rank enters a further call before `horizon_ns`.
 */
struct task **call_leave(struct replay_context *context, struct location *location,
                         int64_t horizon_ns, bool is_forced);
