/*
 * This module makes a track's stack of counted calls agree with its thread's Python frames, once
 * some calls begin unheard (lib/record/budget/unseen_calls.h). Only the track's thread may call,
 * and it needs no GIL.
 */
#pragma once

#include "lib/record/tracks/track.h"

/* The calls from `frame` outwards go on. Returns how many are counted ones, and adds no count. */
uint32_t unseen_frames_catch_up(struct track *track, void *frame);

/*
 * Returns the innermost node that exists for the calls from `frame` outwards. It changes and
 * allocates nothing.
 */
uint32_t unseen_frames_known_node(const struct track *track, void *frame);
