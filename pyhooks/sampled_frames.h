/* Python's threads and frames for the sampler, which may find them at any instruction. */
#pragma once

/* Gives the recorder its part of `interpreter`. Needs the GIL. */
void sampled_frames_start(void);
