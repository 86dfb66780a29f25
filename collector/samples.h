/* Turns a process's sampled paths into nodes of its call trees. */
#pragma once

#include "collector/process.h"

/* False when out of memory. */
bool samples_graft(struct process *process);
