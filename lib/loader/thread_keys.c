/* thread-keys.so: see private_namespace.h. */
#include "common/compiler.h"
#include "lib/loader/private_namespace.h"

#include <threads.h>

EXPORTED struct thread_keys mpyprof_thread_keys;

EXPORTED int pthread_key_create(pthread_key_t *key, void (*destructor)(void *))
{
    return mpyprof_thread_keys.create(key, destructor);
}

EXPORTED int pthread_key_delete(pthread_key_t key)
{
    return mpyprof_thread_keys.remove(key);
}

EXPORTED void *pthread_getspecific(pthread_key_t key)
{
    return mpyprof_thread_keys.get(key);
}

EXPORTED int pthread_setspecific(pthread_key_t key, const void *value)
{
    return mpyprof_thread_keys.set(key, value);
}

EXPORTED int tss_create(tss_t *key, tss_dtor_t destructor)
{
    return mpyprof_thread_keys.create(key, destructor) ? thrd_error : thrd_success;
}

EXPORTED void tss_delete(tss_t key)
{
    mpyprof_thread_keys.remove(key);
}

EXPORTED void *tss_get(tss_t key)
{
    return mpyprof_thread_keys.get(key);
}

EXPORTED int tss_set(tss_t key, void *value)
{
    return mpyprof_thread_keys.set(key, value) ? thrd_error : thrd_success;
}
