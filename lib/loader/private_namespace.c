#include "lib/loader/private_namespace.h"

#include "lib/loader/installation.h"
#include "lib/loader/thread_calls.h"

#include <gnu/libc-version.h>
#include <limits.h>
#include <string.h>

void *private_namespace_load_library(Lmid_t namespace, const char *name, const char *path)
{
    char own[PATH_MAX];
    if (installation_find(own, sizeof own, INSTALLED_MODULE, name))
        path = own;
    if (!path)
        return NULL;
    return dlmopen(namespace, path, RTLD_NOW | RTLD_LOCAL);
}

void *private_namespace_load(Lmid_t namespace, const char *name)
{
    return private_namespace_load_library(namespace, name, NULL);
}

/*
 * Before glibc 2.34, a second libpthread takes the calling thread and two signals over as it loads,
 * and the next fork or setuid may hang. Empty libraries with those sonames keep it out.
 */
static bool keep_libpthread_out(Lmid_t namespace)
{
    return strverscmp(gnu_get_libc_version(), "2.34") >= 0 ||
           (private_namespace_load(namespace, "empty-libpthread.so") &&
            private_namespace_load(namespace, "empty-librt.so"));
}

bool private_namespace_create(Lmid_t *namespace)
{
    void *first = private_namespace_load(LM_ID_NEWLM, "thread-calls.so");
    if (!first)
        return false;
    struct thread_call *calls = dlsym(first, "mpyprof_thread_calls");
    if (!calls)
        return false;
    for (struct thread_call *call = calls; call->name; call++)
        call->function = (thread_call_function *)dlsym(RTLD_DEFAULT, call->name);
    return dlinfo(first, RTLD_DI_LMID, namespace) == 0 && keep_libpthread_out(*namespace);
}
