/* SCOPED_LOCK holds a mutex for the rest of the block in which it stands. */
#pragma once

#include <pthread.h>

static inline void scoped_lock_release(pthread_mutex_t *const *held)
{
    pthread_mutex_unlock(*held);
}

#define SCOPED_LOCK(mutex) \
    __attribute__((cleanup(scoped_lock_release), unused)) pthread_mutex_t *const scoped_lock = \
        (pthread_mutex_lock(mutex), (mutex))
