/*
 * This header declares the steps that replay.c drives. They are defined in call_entry.c,
 * wait_states.c and reduction.c.
 */
#pragma once

#include "analysis/replay/context.h"

/* Enters a call. Its operations are posted for matching, and become its dependencies. */
void call_enter(struct replay_context *context, struct location *location);
/*
 * Posts one of the call's operations. In a stretch that is skipped, the operation is only counted.
 */
void call_post(struct replay_context *context, struct location *location,
               const struct operation *operation, int64_t index);
/* Counts many like sends, receives or collectives, of which nothing is left to find out. */
void call_skip_plain(struct replay_context *context, struct location *location,
                     const struct operation *operation, int64_t count);
/* Without this, the request's end would be taken for a receive that was never posted. */
void call_expect_end(struct replay_context *context, struct location *location, int64_t request);

/*
 * Leaves a call, and finds whom it waited for, for how long, and because of what. Returns NULL once
 * the call has been left. If it is too early to tell whom the call waited for, this does nothing
 * and returns the queue to sleep on, unless it `is_forced` to go by what is known. The caller
 * promises that no other rank enters a further call before `horizon_ns`.
 */
struct task **call_leave(struct replay_context *context, struct location *location,
                         int64_t horizon_ns, bool is_forced);

/*
 * Ends a replay, as the processes combine their blame, their rounds and the critical path. This is
 * collective, and comes once all ranks have ended.
 */
void reduce_results(struct replay_context *context);
