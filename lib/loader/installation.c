#include "lib/loader/installation.h"

#include "common/file.h"
#include "common/text.h"
#include "lib/process/guard.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

static char own_folder[PATH_MAX];

/*
 * This runs at load time, since the path may be relative to a folder that the program then leaves.
 */
__attribute__((constructor)) static void note_own_folder(void)
{
    GUARD_SCOPE();
    Dl_info info;
    struct link_map *object = NULL;
    char path[PATH_MAX];
    if (dladdr1(own_folder, &info, (void **)&object, RTLD_DL_LINKMAP) &&
        realpath(object->l_name[0] ? object->l_name : "/proc/self/exe", path))
        path_folder(own_folder, sizeof own_folder, path);
}

bool installation_find(char *path, size_t size, enum installed kind, const char *name)
{
    GUARD_SCOPE();
    /*
     * A part is sought from the library, from a command, within a build tree, and where configure
     * was told.
     */
    static const char *const places[][6] = {
        [INSTALLED_COMMAND] = {LIBDIR_TO_BINDIR, ".", "..", BINDIR},
        [INSTALLED_LIBRARY] = {BINDIR_TO_LIBDIR, ".", ".libs", LIBDIR},
        [INSTALLED_MODULE] = {"mpyprof", (BINDIR_TO_LIBDIR "/mpyprof"), ".", ".libs", "..",
                              (LIBDIR "/mpyprof")},
    };
    for (size_t i = 0; i < COUNT_OF(places[kind]) && places[kind][i]; i++) {
        const char *place = places[kind][i];
        char candidate[PATH_MAX];
        char resolved[PATH_MAX];
        TEXT_SET(candidate, "%s/%s", place[0] == '/' ? "" : own_folder, place);
        if (realpath(candidate, resolved) && text_format(path, size, "%s/%s", resolved, name) &&
            access(path, R_OK) == 0)
            return true;
    }
    return false;
}
