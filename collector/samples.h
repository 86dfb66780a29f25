/* Turns a process's sampled paths into nodes of its call trees. */
#ifndef MPYPROF_SAMPLES_H
#define MPYPROF_SAMPLES_H

#include "collector/process.h"

/* False if some are damaged. */
bool samples_add(struct process *process, const struct spool_sample *samples, size_t count,
                 bool *out_of_memory);
/* Once the running calls are closed. False when out of memory. */
bool samples_graft(struct process *process);

#endif
