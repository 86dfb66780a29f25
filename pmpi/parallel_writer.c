/*
 * The writer gets a link-map namespace of its own. There it cannot bind to an HDF5 of the
 * program's, and the program cannot later be handed our HDF5, zlib or OpenSSL in place of its own.
 * A stand-in with the soname of the MPI that HDF5 was built on is loaded first, so that no second
 * MPI comes in; then whatever was bound to the stand-in is rebound to the program's MPI.
 */
#include "pmpi/parallel_writer.h"

#include "lib/installation.h"
#include "lib/loaded_objects.h"
#include "pmpi/mpi_library.h"

#include <dlfcn.h>
#include <malloc.h>
#include <string.h>
#include <strings.h>

struct rebinding {
    void *stand_in;
    bool complete;
};

static bool choose_mpi(struct import *import, void *context)
{
    struct rebinding *rebinding = context;
    if (!strcasestr(import->name, "mpi") || !dlsym(rebinding->stand_in, import->name))
        return false;
    import->address = mpi_library_symbol(import->name);
    rebinding->complete &= import->address != NULL;
    return true;
}

static void *load(Lmid_t namespace, const char *role, const char *abi)
{
    char name[64], path[PATH_MAX];
    TEXT_SET(name, "%s-%s.so", role, abi);
    return installation_find(path, sizeof path, INSTALLED_MODULE, name) ? dlmopen(namespace, path, RTLD_NOW | RTLD_LOCAL) : NULL;
}

/* A network library that caches registered memory does not see the namespace's libc unmap any. */
static void keep_memory_mapped(void *writer)
{
    __typeof__(mallopt) *set_option = (__typeof__(set_option))dlsym(writer, "mallopt");
    if (set_option) {
        set_option(M_MMAP_MAX, 0);
        set_option(M_TRIM_THRESHOLD, INT_MAX);
    }
}

collect_function *parallel_writer_load(const char *abi)
{
    struct rebinding rebinding = {load(LM_ID_NEWLM, "stand-in", abi), true};
    Lmid_t namespace;
    void *writer = NULL;
    if (rebinding.stand_in && dlinfo(rebinding.stand_in, RTLD_DI_LMID, &namespace) == 0)
        writer = load(namespace, "writer", abi);
    collect_function *collect = NULL;
    if (writer) {
        for (struct link_map *object = rebinding.stand_in; object; object = object->l_next)
            loaded_objects_rebind(object, choose_mpi, &rebinding);
        keep_memory_mapped(writer);
        collect = (collect_function *)dlsym(writer, COLLECT_SYMBOL);
    }
    dlerror();
    return rebinding.complete ? collect : NULL;
}
