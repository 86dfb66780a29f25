/*
 * This module has a stack for mpyprof's deep work, since the calling thread's stack may be small or
 * unable to grow.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Calls `run` on this thread but on mpyprof's stack, or in place if that stack is in use. `run`
 * must not call any of the program's code.
 */
void own_stack_run(void (*run)(void *), void *argument);
bool own_stack_holds(uintptr_t address);
