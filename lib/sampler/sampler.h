/*
 * A thread of our own that looks at every other at each tick. Time that a thread is found blocked
 * goes to where it is. Time that it is found running is owed, and goes to its next capture. Time
 * in MPI calls is known exactly, and is not sampled.
 */
#ifndef MPYPROF_SAMPLER_H
#define MPYPROF_SAMPLER_H

/* If the settings ask for it, once the recorder has started; and again in a forked child. */
void sampler_start(void);
void sampler_stop(void);
/* Keeps the calling thread out of the samples. */
void sampler_mute(void);

#endif
