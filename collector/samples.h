/* Turns a process's sampled paths into nodes of its call trees. */
#ifndef MPYPROF_SAMPLES_H
#define MPYPROF_SAMPLES_H

#include "collector/process.h"

/* False when out of memory. */
bool samples_graft(struct process *process);

#endif
