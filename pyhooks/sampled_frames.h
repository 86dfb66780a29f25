/* Python's threads and frames for the sampler, which may find them at any instruction. */
#ifndef MPYPROF_SAMPLED_FRAMES_H
#define MPYPROF_SAMPLED_FRAMES_H

/* Gives the recorder its part of `interpreter`. Needs the GIL. */
void sampled_frames_start(void);

#endif
