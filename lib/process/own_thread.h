/* Starts a thread of mpyprof's own, which takes none of the program's signals. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

bool own_thread_start(pthread_t *thread, void *(*run)(void *unused));
