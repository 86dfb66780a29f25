/*
 * This module decides how long a rank waits for the others at the job's end. A rank that is merely
 * slow is worth any wait, since the job would wait for it anyway, but one without the preload never
 * comes. No message can tell the two apart, so the ranks look for the marks of the nodes' keepers.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A rank that `may_owe_messages`, which others need in order to come, never waits for long. */
void roll_call_start(int ranks, bool is_on_one_node, bool may_owe_messages);
bool roll_call_keeps_waiting(int64_t waited_ns);
/* Tells the ranks that come later not to wait for this one. */
void roll_call_give_up(void);
