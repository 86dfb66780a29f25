#include "sources/cuda/cupti_library.h"

#include "common/file.h"
#include "common/text.h"
#include "lib/loader/loaded_objects.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

struct cupti_functions cupti;
static void *library;

static int versions[2] = {13, 12}; /* in the order in which they are tried in each place */

static void try_file(const char *root, size_t root_length, const char *folder)
{
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(versions) && !library; i++)
        if (TEXT_SET(path, "%.*s%slibcupti.so.%d", (int)root_length, root, folder, versions[i]))
            library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static void try_root(const char *root, size_t length)
{
    static const char *const folders[] = {"/lib/", "/lib64/", "/extras/CUPTI/lib64/"};
    for (size_t i = 0; i < COUNT_OF(folders) && root && root[0]; i++)
        try_file(root, length, folders[i]);
}

/* Tries the folder above the one that holds `file`. */
static void try_prefix_of(const char *file)
{
    const char *slash = strrchr(file, '/');
    if (slash)
        slash = memrchr(file, '/', (size_t)(slash - file));
    if (slash)
        try_root(file, (size_t)(slash - file));
}

struct neighbours {
    char cupti[PATH_MAX];
    char runtime[PATH_MAX];
    char packages[2][PATH_MAX]; /* an environment's own, and another that it sees */
};

static int note_neighbour(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct neighbours *found = context;
    const char *path = info->dlpi_name;
    const char *packages = strstr(path, "-packages/");
    if (text_starts_with(path_base(path), "libcupti"))
        TEXT_SET(found->cupti, "%s", path);
    if (text_starts_with(path_base(path), "libcudart"))
        TEXT_SET(found->runtime, "%s", path);
    size_t which = found->packages[0][0] != '\0';
    if (packages && !(which && text_starts_with(path, found->packages[0])))
        TEXT_SET(found->packages[which], "%.*s-packages/", (int)(packages - path), path);
    return 0;
}

static void search(const struct neighbours *found)
{
    for (size_t i = 0; i < COUNT_OF(found->packages) && found->packages[i][0]; i++) {
        try_file(found->packages[i], PATH_MAX, "nvidia/cu13/lib/");
        try_file(found->packages[i], PATH_MAX, "nvidia/cuda_cupti/lib/");
    }
    try_prefix_of(found->runtime);
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) > 0)
        try_prefix_of(program);
    try_root(secure_getenv("CUDA_HOME"), PATH_MAX);
    try_root(secure_getenv("CUDA_PATH"), PATH_MAX);
    try_file("", 0, "");
    try_root("/usr/local/cuda", PATH_MAX);
}

bool cupti_library_open(void)
{
    struct neighbours *found = calloc(1, sizeof *found);
    if (!found)
        return false;
    dl_iterate_phdr(note_neighbour, found);
    if (found->cupti[0])
        library = dlopen(found->cupti, RTLD_LAZY | RTLD_NOLOAD);
    /* CUPTI has to be of the runtime's own major version. */
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        if (strstr(path_base(found->runtime), versions[i] == 12 ? ".so.12" : ".so.13"))
            versions[1 - i] = versions[i];
    search(found);
    free(found);
    bool is_whole = library;
#define X(name, ...) \
    is_whole = is_whole && (cupti.name = (__typeof__(cupti.name))dlsym(library, "cupti" #name));
    CUPTI_FUNCTIONS(X)
#undef X
    dlerror();
    return is_whole;
}

void *cupti_library_find(const char *name)
{
    return dlsym(library, name);
}
