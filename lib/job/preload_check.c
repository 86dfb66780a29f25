#include "lib/job/preload_check.h"

#include "lib/job/local_ranks.h"
#include "lib/process/launcher.h"
#include "lib/process/process_facts.h"
#include "lib/spool/spool.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_GENERATIONS = 16 };

/* Whether a record of /proc/PID/`file`, up to each `separator`, holds `text`. */
static bool mentions(int pid, const char *file, int separator, const char *text)
{
    char path[64];
    char *record = NULL;
    size_t capacity = 0;
    TEXT_SET(path, "/proc/%d/%s", pid, file);
    FILE *records = fopen(path, "re");
    bool found = false;
    while (records && !found && getdelim(&record, &capacity, separator, records) > 0)
        found = strstr(record, text);
    if (records)
        fclose(records);
    free(record);
    return found;
}

/* The nearest ancestor that is not itself part of a rank. */
static int launcher_of(int pid, const char *rank_variable)
{
    for (int i = 0; i < MAX_GENERATIONS && pid > 1 && mentions(pid, "environ", '\0', rank_variable);
         i++)
        pid = process_facts_parent(pid);
    return pid;
}

bool preload_check_finds_missing(const char *library_mark)
{
    struct launch launch = launcher_describe();
    if (!launch.rank_variable ||
        (spool && local_ranks_count_owners(spool_place()->folder) >= launch.local_ranks))
        return false;
    /* Spools are missing, but they may only be elsewhere. */
    int own_launcher = launcher_of(getpid(), launch.rank_variable);
    bool found = false;
    DIR *processes = opendir("/proc");
    for (struct dirent *entry; processes && !found && (entry = readdir(processes));) {
        int pid = (int)strtol(entry->d_name, NULL, 10);
        found = pid && pid != own_launcher &&
                launcher_of(pid, launch.rank_variable) == own_launcher &&
                mentions(pid, "maps", '\n', library_mark) &&
                !mentions(pid, "maps", '\n', "/libmpyprof.") &&
                !mentions(pid, "maps", '\n', "/" SPOOL_FOLDER_PREFIX);
    }
    if (processes)
        closedir(processes);
    return found;
}
