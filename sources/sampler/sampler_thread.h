/*
 * The life of the sampler's thread. It ends wherever the program needs to be without it, and a new
 * one then goes on with its work. Any of the program's threads may call, unless stated.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `work` is called on each thread in turn, and returns false if no other need follow. */
void sampler_thread_start(bool (*work)(void));
/* For `work`, by CLOCK_MONOTONIC. False as soon as it is to return. */
bool sampler_thread_sleep_until(int64_t due_ns);

/* Between these two, the kernel counts no thread of ours. They nest, and keep errno. */
void sampler_thread_suspend(void);
void sampler_thread_resume(void);

/* In the child of a fork. */
void sampler_thread_leave_parent(void);
