/*
 * This module hands long calls that began unheard from the sampler, which has shown them to be
 * long, to their own thread, which alone may write to its timeline.
 */
#pragma once

#include "lib/record/tracks/track.h"

/* The sampler calls this. `depth` counts from the track's innermost timed call. */
void long_calls_note(struct track *track, uint32_t depth, struct long_call call);
/* Puts the noted calls on the timeline, up to `until_ticks`. It runs on the track's thread. */
void long_calls_list(struct track *track, int64_t until_ticks);
