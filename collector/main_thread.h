/*
 * This module chooses the thread that stands for a rank. It chooses the thread that started the
 * job, unless that thread sits idle while a worker runs the program and its communication.
 */
#pragma once

#include "collector/process.h"

/*
 * Call this for a rank's own process. If a worker is chosen, the header's figures of the main track
 * are rewritten to describe the worker. Returns false when out of memory.
 */
bool main_thread_choose(struct process *process);
