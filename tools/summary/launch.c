#include "tools/summary/launch.h"

#include "common/file.h"
#include "config.h"
#include "lib/process/launcher.h"
#include "pmpi/mpi_library.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#define DECLARED(abi) extern const struct mpi_session abi##_session;
#define LISTED(abi) &abi##_session,
BACK_ENDS(DECLARED)
static const struct mpi_session *const sessions[] = {BACK_ENDS(LISTED) NULL};

static const struct mpi_session *joined;

/* A launcher sets its variables for its children, and does not have them itself. */
bool launch_is_direct(void)
{
    static char entries[1 << 20];
    struct launch launch = launcher_describe();
    char path[64];
    char marker[64];
    /* Not every launcher tells how many processes it started. */
    if (!launch.rank_variable || launch.ranks == 1)
        return false;
    TEXT_SET(path, "/proc/%d/environ", (int)getppid());
    TEXT_SET(marker, "%s=", launch.rank_variable);
    const char *end = entries + file_read_text(path, entries, sizeof entries);
    for (const char *entry = entries; entry < end; entry += strlen(entry) + 1)
        if (text_starts_with(entry, marker))
            return false;
    return true;
}

/*
 * The library is sought first beside the launcher, as in a conda environment, and then wherever the
 * loader looks.
 */
static bool load_library(const struct launch *launch)
{
    static const char *const sonames[] = {"libmpi.so.12",    "libmpich.so.12",  "libmpi_cray.so.12",
                                          "libmpi_abi.so.1", "libmpi_abi.so.0", "libmpi.so.40"};
    bool is_open_mpi = launch->rank_variable && text_starts_with(launch->rank_variable, "OMPI_");
    char link[64];
    char launcher[PATH_MAX] = "";
    char folder[PATH_MAX];
    char path[PATH_MAX];
    TEXT_SET(link, "/proc/%d/exe", (int)getppid());
    path_folder(folder, sizeof folder, realpath(link, launcher) ? launcher : "/");
    size_t first_soname = 0;
    if (is_open_mpi)
        first_soname = COUNT_OF(sonames) - 1;
    for (int anywhere = 0; anywhere < 2; anywhere++) {
        for (size_t i = first_soname; i < COUNT_OF(sonames); i++) {
            TEXT_SET(path, "%s/../lib/%s", folder, sonames[i]);
            if (dlopen(anywhere ? sonames[i] : path, RTLD_NOW | RTLD_GLOBAL))
                return mpi_library_find(NULL);
        }
    }
    return false;
}

static const char *reason_to_work_alone(bool is_loaded)
{
    if (!is_loaded)
        return "no MPI library was found; put its folder on LD_LIBRARY_PATH";
    if (!joined)
        return "mpyprof was built without a back end for this MPI";
    return "the MPI library that was found is not this launcher's; put that one's folder on "
           "LD_LIBRARY_PATH";
}

bool launch_join(struct process_group *group)
{
    struct launch launch = launcher_describe();
    bool is_loaded = mpi_library_find(NULL) || load_library(&launch);
    for (size_t i = 0; sessions[i] && is_loaded && mpi_library.abi; i++)
        if (strcmp(sessions[i]->abi, mpi_library.abi) == 0 && sessions[i]->join(group))
            joined = sessions[i];
    if (group->size > 1 || (launch.ranks < 2 && launch.local_ranks < 2 && launch.rank < 1))
        return true;
    if (launch.rank == 0)
        text_say("one process does all the work: %s", reason_to_work_alone(is_loaded));
    else
        launch_leave();
    return launch.rank == 0;
}

void launch_leave(void)
{
    if (joined)
        joined->leave();
}
