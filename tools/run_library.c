/*
 * This file finds a path to the library that LD_PRELOAD can hold. LD_PRELOAD splits at spaces and
 * colons, and has no quoting, so a path with one of those needs a link.
 */
#include "tools/run_modes.h"

#include "common/file.h"
#include "common/hash.h"
#include "lib/loader/installation.h"
#include "lib/spool/spool_folder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_usable(const char *path)
{
    return path[0] == '/' && !strpbrk(path, " :");
}

/* Every rank may do this at once. */
static bool link_within(const char *base, const char *library, char link[PATH_MAX])
{
    char folder[PATH_MAX];
    char target[PATH_MAX] = "";
    TEXT_SET(folder, "%s/mpyprof.library-%d-%016" PRIx64, base, (int)geteuid(),
             hash_text(0, library));
    if (!is_usable(base))
        return false;
    mkdir(base, 0700);
    if (!spool_folder_make_private(folder))
        return false;
    text_format(link, PATH_MAX, "%s/%s", folder, path_base(library));
    return symlink(library, link) == 0 ||
           (readlink(link, target, sizeof target - 1) > 0 && strcmp(target, library) == 0);
}

bool run_find_library(char path[PATH_MAX], struct failure *failure)
{
    char library[PATH_MAX];
    char cache[PATH_MAX] = "";
    if (!installation_find(library, sizeof library, INSTALLED_LIBRARY, "libmpyprof.so"))
        return failure_set(failure,
                           "cannot find libmpyprof.so beside this command; install mpyprof again");
    if (is_usable(library))
        return text_format(path, PATH_MAX, "%s", library);
    /* The home folder comes first, since the other nodes of a job see it too. */
    if (getenv("XDG_CACHE_HOME"))
        TEXT_SET(cache, "%s", getenv("XDG_CACHE_HOME"));
    else if (getenv("HOME"))
        TEXT_SET(cache, "%s/.cache", getenv("HOME"));
    if (link_within(cache, library, path) || link_within("/tmp", library, path))
        return true;
    return failure_set(failure,
                       "LD_PRELOAD cannot hold the space or colon in %s, and no link to it can be "
                       "made; set XDG_CACHE_HOME to a folder that you can write to",
                       library);
}
