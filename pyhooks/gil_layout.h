/*
 * This header describes the start of CPython's structure for the GIL, which is the same in every
 * known version that is not free-threaded. tests/programs/python_layout.c checks it against each
 * version's own headers.
 */
#pragma once

#include <pthread.h>
#include <stdint.h>

struct py_gil {
    unsigned long interval_us;
    _Atomic uintptr_t last_holder;
    _Atomic int is_locked;
    unsigned long switches;
    pthread_cond_t released;
    pthread_mutex_t mutex;
};
