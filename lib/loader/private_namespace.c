#include "lib/loader/private_namespace.h"

#include "lib/loader/installation.h"

#include <limits.h>

bool private_namespace_create(Lmid_t *namespace)
{
    char path[PATH_MAX];
    if (!installation_find(path, sizeof path, INSTALLED_MODULE, "thread-keys.so"))
        return false;
    void *first = dlmopen(LM_ID_NEWLM, path, RTLD_NOW | RTLD_LOCAL);
    struct thread_keys *keys = first ? dlsym(first, "mpyprof_thread_keys") : NULL;
    if (keys)
        *keys = (struct thread_keys){pthread_key_create, pthread_key_delete, pthread_getspecific,
                                     pthread_setspecific};
    return keys && dlinfo(first, RTLD_DI_LMID, namespace) == 0;
}
