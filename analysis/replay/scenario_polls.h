/*
 * This module decides what a poll that finds a message means in the scenarios of a what-if replay.
 * The meaning depends on what the thread does while it finds no message.
 *
 * - A thread that spins or sleeps between its polls waits for the message, as in a blocking call.
 * - A thread that works between them answers the message when it comes, wherever that work stands.
 *   So its clock follows the sender's. The work that this puts off is done when the loop of polls
 *   goes on, or at the thread's end. Work that it does ahead is saved from the later loops.
 * - A thread that goes on to other communication would find the message at a later look. It does
 *   not wait for the message at all.
 */
#pragma once

#include "analysis/replay/context.h"

/* Call these before and after `polls_note`, for an event of polls that found nothing. */
void scenario_polls_begin_loop(struct location *location);
void scenario_polls_note_failure(struct location *location);
/*
 * Call this as the next other call is left. Returns true if that call is a poll, and ends a loop of
 * work.
 */
bool scenario_polls_end_loop(struct location *location);

/* Returns whether the call under way would not have waited for `dep`, however late it came. */
bool scenario_polls_would_move_on(struct location *location, const struct dependency *dep,
                                  bool ends_work);
/*
 * Call this for a poll that ends a loop of work. `own` says when the thread would enter it if no
 * work moved. `ready` says when it would find its messages, or is minus infinity where it needs
 * none. This function changes `ready` to when the thread goes on.
 */
void scenario_polls_follow(struct location *location, const struct scenario_times *own,
                           struct scenario_times *ready);
