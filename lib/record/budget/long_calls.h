/*
 * Hands long calls that began unheard from the sampler, which has shown them to be long, to their
 * own thread, which alone may write to its timeline.
 */
#pragma once

#include "lib/record/tracks/track.h"

/* For the sampler. `depth` counts from the track's innermost timed call. */
void long_calls_note(struct track *track, uint32_t depth, struct long_call call);
/* On the track's thread: puts those calls on the timeline, up to `until_ticks`. */
void long_calls_list(struct track *track, int64_t until_ticks);
