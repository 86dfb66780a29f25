/*
 * The writer and its HDF5 are loaded into a private namespace.
 * A stub with the soname of the MPI that HDF5 was built on is loaded first, so that no second
 * MPI comes in; then whatever was bound to the stub is rebound to the program's MPI.
 */
#include "pmpi/parallel_writer.h"

#include "lib/loader/loaded_objects.h"
#include "lib/loader/private_namespace.h"
#include "pmpi/mpi_library.h"

#include <dlfcn.h>
#include <limits.h>
#include <malloc.h>
#include <string.h>

struct rebinding {
    struct link_map *stub;
    struct link_map *writer;
    struct link_map *object;
    bool complete;
};

static bool choose_mpi(struct import *import, void *context)
{
    struct rebinding *rebinding = context;
    if (!strcasestr(import->name, "mpi") || !dlsym(rebinding->stub, import->name))
        return false;
    char guarded[128];
    TEXT_SET(guarded, "mpyprof_guarded_%s", import->name);
    import->address = NULL;
    if (rebinding->object != rebinding->writer)
        import->address = dlsym(rebinding->writer, guarded);
    if (!import->address)
        import->address = mpi_library_symbol(import->name);
    rebinding->complete &= import->address != NULL;
    return true;
}

static void *load(Lmid_t namespace, const char *role, const char *abi)
{
    char name[64];
    TEXT_SET(name, "%s-%s.so", role, abi);
    return private_namespace_load(namespace, name);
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
    struct rebinding rebinding = {.complete = true};
    Lmid_t namespace;
    if (private_namespace_create(&namespace))
        rebinding.stub = load(namespace, "stub", abi);
    if (rebinding.stub)
        rebinding.writer = load(namespace, "writer", abi);
    collect_function *collect = NULL;
    if (rebinding.writer) {
        for (rebinding.object = rebinding.stub; rebinding.object;
             rebinding.object = rebinding.object->l_next)
            loaded_objects_rebind(rebinding.object, choose_mpi, &rebinding);
        keep_memory_mapped(rebinding.writer);
        collect = (collect_function *)dlsym(rebinding.writer, COLLECT_SYMBOL);
    }
    dlerror();
    if (!rebinding.complete)
        return NULL;
    return collect;
}
