#include "lib/job/node_marks.h"

#include "common/file.h"
#include "common/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Adds up the ranks of the marks whose names end with `ending`. */
static int visit_marks(const char *checkpoints, const char *ending, bool removes)
{
    int ranks = 0;
    DIR *listing = opendir(checkpoints);
    if (!listing)
        return 0;
    for (struct dirent *entry; (entry = readdir(listing));) {
        if (!text_ends_with(entry->d_name, ending))
            continue;
        ranks += (int)strtol(entry->d_name, NULL, 10);
        if (removes)
            unlinkat(dirfd(listing), entry->d_name, 0);
    }
    closedir(listing);
    return ranks;
}

void node_marks_clear(const char *checkpoints, const char *spool_folder, const char *kind)
{
    char ending[PATH_MAX];
    TEXT_SET(ending, ".%s.%s", path_base(spool_folder), kind);
    visit_marks(checkpoints, ending, true);
}

void node_marks_set(const char *checkpoints, const char *spool_folder, const char *kind, int ranks)
{
    mkdir(checkpoints, 0700);
    node_marks_clear(checkpoints, spool_folder, kind);
    char path[PATH_MAX];
    TEXT_SET(path, "%s/%d.%s.%s", checkpoints, ranks, path_base(spool_folder), kind);
    SCOPED_FILE mark = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
}

int node_marks_count(const char *checkpoints, const char *kind)
{
    char ending[NAME_MAX];
    TEXT_SET(ending, ".%s", kind);
    return visit_marks(checkpoints, ending, false);
}
