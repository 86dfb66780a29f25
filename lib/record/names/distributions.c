#include "lib/record/names/distributions.h"

#include "common/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PATH_BYTES = 512, PIECE_BYTES = 1024 };

static int open_in(int folder, const char *path)
{
    return (int)syscall(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static int open_record(const struct distribution *distribution, const char *name)
{
    char path[PATH_BYTES];
    if (!TEXT_SET(path, "%s/%s", distribution->name, name))
        return -1;
    return open_in(distribution->site, path);
}

static bool read_start(const struct distribution *distribution, const char *name, char *text,
                       size_t size)
{
    int file = open_record(distribution, name);
    if (file < 0)
        return false;
    long length = syscall(SYS_read, file, text, size - 1);
    syscall(SYS_close, file);
    text[MAX(length, 0)] = '\0';
    return length > 0;
}

bool distribution_is_local(const struct distribution *distribution)
{
    /* Package managers run `pip install .` in such folders, and ship what it records. */
    static const char *const build_folders[] = {"/conda-bld/",    "/feedstock_root/", "/croot/",
                                                "/rattler-build", "spack-stage",      "/spack-src",
                                                "/easybuild/",    "file:///build/",   "/builddir/"};
    static const char *const managers[] = {"conda", "rpm", "debian", "dpkg", "spack"};
    char text[PIECE_BYTES];
    if (!read_start(distribution, "direct_url.json", text, sizeof text) ||
        !strstr(text, "\"dir_info\""))
        return false;
    for (size_t i = 0; i < COUNT_OF(build_folders); i++)
        if (strstr(text, build_folders[i]))
            return false;
    if (!read_start(distribution, "INSTALLER", text, sizeof text))
        return true;
    for (size_t i = 0; i < COUNT_OF(managers); i++)
        if (text_starts_with(text, managers[i]))
            return false;
    return true;
}

/* An editable install leaves only its import hook here, and scripts lie outside the folder. */
static bool is_packages_code(const char *path)
{
    bool is_hook = path[0] == '_' && strstr(path, "editable");
    return text_ends_with(path, ".py") && path[0] != '.' && path[0] != '/' && !is_hook;
}

/* Each line of RECORD is a path, a hash and a size, with commas between them. */
void distribution_list_files(const struct distribution *distribution,
                             void (*visit)(const char *python_file))
{
    int file = open_record(distribution, "RECORD");
    if (file < 0)
        return;
    char piece[PIECE_BYTES];
    char line[PATH_BYTES];
    size_t length = 0;
    for (long size; (size = syscall(SYS_read, file, piece, sizeof piece)) > 0;) {
        for (long i = 0; i < size; i++) {
            if (piece[i] != '\n') {
                if (length + 1 < sizeof line)
                    line[length++] = piece[i];
                continue;
            }
            line[length] = '\0';
            line[strcspn(line, ",")] = '\0';
            length = 0;
            if (is_packages_code(line))
                visit(line);
        }
    }
    syscall(SYS_close, file);
}

void distributions_list(const char *folder, size_t length,
                        void (*visit)(const struct distribution *distribution))
{
    char path[PATH_BYTES];
    if (!TEXT_SET(path, "%.*s", (int)length, folder))
        return;
    int site = open_in(AT_FDCWD, path);
    if (site < 0)
        return;
    _Alignas(struct dirent64) char entries[2 * PIECE_BYTES];
    for (long size; (size = syscall(SYS_getdents64, site, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            at += entry->d_reclen;
            if (text_ends_with(entry->d_name, ".dist-info"))
                visit(&(struct distribution){.site = site,
                                             .name = entry->d_name,
                                             .name_length = strcspn(entry->d_name, "-")});
        }
    }
    syscall(SYS_close, site);
}
