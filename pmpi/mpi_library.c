#include "pmpi/mpi_library.h"

#include "common/text.h"
#include "lib/loader/loaded_objects.h"

#include <dlfcn.h>
#include <string.h>

struct mpi_library mpi_library;

/* Libraries that keep MPICH's ABI, as they call themselves. */
static const char *const mpich_family[] = {"MPICH", "Intel(R) MPI", "MVAPICH"};

void *mpi_library_symbol(const char *name)
{
    /* An executable holds its own copy of any variable that it names. */
    void *address = dlsym(RTLD_DEFAULT, name);
    if (address && !loaded_objects_is_ours(address))
        return address;
    return dlsym(mpi_library.handle, name);
}

static void read_version(void)
{
    static char text[32768];
    int length = 0;
    int (*get)(char *, int *) = (__typeof__(get))mpi_library_symbol("PMPI_Get_library_version");
    if (get)
        get(text, &length);
    for (size_t i = 0; i < COUNT_OF(mpich_family); i++)
        if (strstr(text, mpich_family[i]))
            mpi_library.abi = "mpich";
    text[strcspn(text, "\n,")] = '\0';
    char *rest = NULL;
    for (char *word = strtok_r(text, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest))
        if (strcmp(word, "Version:") != 0)
            TEXT_ADD(mpi_library.version, "%s%s", mpi_library.version[0] ? " " : "", word);
}

static bool has_standard_abi(void)
{
    int major = 0;
    int minor = 0;
    int (*get)(int *, int *) = (__typeof__(get))mpi_library_symbol("PMPI_Abi_get_version");
    return get && get(&major, &minor) == 0 && major > 0;
}

bool mpi_library_find(const void *caller)
{
    Dl_info library;
    void *init = loaded_objects_find("PMPI_Init", caller);
    if (!init || !dladdr(init, &library))
        return false;
    mpi_library.path = library.dli_fname;
    mpi_library.handle = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (!mpi_library.handle)
        return false;
    read_version();
    if (has_standard_abi())
        mpi_library.abi = "mpiabi";
    else if (mpi_library_symbol("ompi_mpi_comm_world"))
        mpi_library.abi = "openmpi";
    return true;
}
