#include "tools/unfinished_runs.h"

#include "collector/spool_inputs.h"
#include "format/checkpoint_format.h"

#include <dirent.h>
#include <stdlib.h>

bool unfinished_run_at(const char *path)
{
    bool found = text_ends_with(path, CHECKPOINT_SUFFIX);
    DIR *listing = opendir(path);
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        found |= text_starts_with(entry->d_name, SPOOL_FOLDER_PREFIX) ||
                 text_ends_with(entry->d_name, SPOOL_STATE_SUFFIX);
    if (listing)
        closedir(listing);
    return found;
}

struct search {
    const char *trace;
    int64_t latest_ns;
    char *folder;
};

static void search_within(struct search *search, const char *base)
{
    if (!base)
        return;
    DIR *listing = opendir(base);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        char path[PATH_MAX];
        struct spool_inputs sources = {0};
        struct failure ignored = {""};
        if (text_starts_with(entry->d_name, SPOOL_FOLDER_PREFIX) &&
            TEXT_SET(path, "%s/%s", base, entry->d_name))
            spool_inputs_add_folder(&sources, path, 0, &ignored);
        /*
         * A folder is judged by its first process, so that a run's spool never displaces its own
         * checkpoint.
         */
        const struct spool_header *header = NULL;
        if (sources.list.count)
            header = &sources.list.items[0].header;
        if (header && strcmp(header->output, search->trace) == 0 &&
            header->first_unix_ns > search->latest_ns && !strstr(search->folder, header->run)) {
            search->latest_ns = header->first_unix_ns;
            text_format(search->folder, PATH_MAX, "%s", path);
        }
        spool_inputs_free(&sources);
    }
    if (listing)
        closedir(listing);
}

bool unfinished_run_of(const char *trace, int64_t after_unix_ns, char folder[PATH_MAX])
{
    char absolute[PATH_MAX];
    char beside[PATH_MAX];
    path_absolute(absolute, sizeof absolute, trace);
    path_folder(beside, sizeof beside, absolute);
    struct search search = {absolute, after_unix_ns, folder};
    folder[0] = '\0';
    const char *bases[] = {beside, getenv("MPYPROF_SPOOL"), getenv("TMPDIR") ?: "/tmp"};
    for (size_t i = 0; i < COUNT_OF(bases); i++)
        search_within(&search, bases[i]);
    return folder[0];
}
