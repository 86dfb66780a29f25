/* A stack for mpyprof's deep work, since the calling thread's may be small or unable to grow. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Calls `run` on it, on this thread, or in place if the stack is in use.
 * `run` must not call any of the program's code.
 */
void own_stack_run(void (*run)(void *), void *argument);
bool own_stack_holds(uintptr_t address);
