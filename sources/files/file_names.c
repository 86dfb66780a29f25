#include "sources/files/file_names.h"

#include "common/map.h"
#include "common/python_paths.h"
#include "common/scoped_lock.h"
#include "lib/spool/spool.h"

#include <fcntl.h>
#include <unistd.h>

/* Names past the first limit are folders. Past the second, they are folders ever further up. */
enum { MOST_FILES = 4096, MOST_FOLDERS = 1024, MOST_NAMES = MOST_FILES + MOST_FOLDERS + 256 };
enum { PATH_BYTES = SPOOL_NAME_BYTES - sizeof FOLDED_FILES_SUFFIX };

_Atomic uint32_t file_names_by_descriptor[KNOWN_DESCRIPTORS];
static _Atomic unsigned descriptors_end;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map names; /* offsets, by a hash */

static bool is_no_file(const char *path)
{
    return path[0] != '/' || text_starts_with(path, "/proc/") || text_starts_with(path, "/sys/") ||
           text_starts_with(path, "/memfd:") ||
           (text_starts_with(path, "/dev/") && !text_starts_with(path, "/dev/shm/"));
}

/* With the lock held. */
static uint32_t find(const char *name, bool may_add)
{
    uint64_t key = hash_text(0, name);
    uint32_t offset = (uint32_t)map_get(&names, key);
    if (!offset && may_add && (offset = spool_add_text(name)))
        map_put(&names, key, offset);
    return offset;
}

static void fold_at(char *slash)
{
    memcpy(slash, FOLDED_FILES_SUFFIX, sizeof FOLDED_FILES_SUFFIX);
}

/* It changes `path`. A package is one file, and so is the standard library. */
static uint32_t intern(char path[SPOOL_NAME_BYTES], bool exists)
{
    if (is_no_file(path))
        return FILE_IGNORED;
    char *part = (char *)python_path_module_part(path);
    if (part)
        fold_at((python_path_is_stdlib(path) ? NULL : strchr(part, '/')) ?: part - 1);
    SCOPED_LOCK(&lock);
    uint32_t offset = find(path, names.count < (part ? MOST_NAMES : exists ? MOST_FILES : 0));
    char *slash = strrchr(path, '/');
    for (int up = 0; !offset && slash; up++, slash = memrchr(path, '/', (size_t)(slash - path))) {
        fold_at(slash);
        offset = find(path,
                      slash == path || names.count < (up ? MOST_NAMES : MOST_FILES + MOST_FOLDERS));
    }
    return !offset ? FILE_IGNORED : part ? offset | FILE_INSTALLED : offset;
}

static bool read_link(int descriptor, char path[SPOOL_NAME_BYTES])
{
    char link[32];
    TEXT_SET(link, "/proc/self/fd/%d", descriptor);
    ssize_t length = readlink(link, path, PATH_BYTES);
    path[length < 0 ? 0 : length] = '\0';
    if (text_ends_with(path, " (deleted)"))
        path[strlen(path) - strlen(" (deleted)")] = '\0';
    return length > 0;
}

/* Leaves out "." and repeated slashes. ".." stays, since it may follow a link. */
static void append_parts(char path[SPOOL_NAME_BYTES], const char *more)
{
    size_t used = strcmp(path, "/") == 0 ? 0 : strlen(path);
    for (size_t length; *(more += strspn(more, "/")); more += length) {
        length = strcspn(more, "/");
        if ((length == 1 && more[0] == '.') || used + 2 > PATH_BYTES)
            continue;
        path[used++] = '/';
        size_t kept = length < PATH_BYTES - used ? length : PATH_BYTES - used;
        memcpy(path + used, more, kept);
        path[used += kept] = '\0';
    }
}

uint32_t file_names_of_path(int folder, const char *path, bool exists)
{
    char whole[SPOOL_NAME_BYTES] = "/";
    if (path[0] != '/' &&
        !(folder == AT_FDCWD ? !!getcwd(whole, PATH_BYTES) : read_link(folder, whole)))
        TEXT_SET(whole, "/...");
    append_parts(whole, path);
    return intern(whole, exists);
}

uint32_t file_names_note_open(int descriptor, uint32_t file)
{
    /* Unlike fstat, this asks no file server. */
    if (file > FILE_IGNORED && !(file & FILE_INSTALLED) && fcntl(descriptor, F_GETPIPE_SZ) >= 0)
        file = FILE_IGNORED;
    if ((unsigned)descriptor >= KNOWN_DESCRIPTORS)
        return file;
    for (unsigned end = descriptors_end;
         end <= (unsigned)descriptor &&
         !atomic_compare_exchange_weak(&descriptors_end, &end, descriptor + 1U);)
        continue;
    file_names_by_descriptor[descriptor] = file;
    return file;
}

uint32_t file_names_of_descriptor(int descriptor)
{
    char path[SPOOL_NAME_BYTES];
    return read_link(descriptor, path) ? file_names_note_open(descriptor, intern(path, true))
                                       : FILE_IGNORED;
}

void file_names_forget(unsigned first, unsigned last)
{
    for (unsigned descriptor = first; descriptor <= last && descriptor < descriptors_end;
         descriptor++)
        atomic_store_explicit(&file_names_by_descriptor[descriptor], FILE_UNKNOWN,
                              memory_order_relaxed);
}

void file_names_leave_parent(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    names = (struct map){0};
    file_names_forget(0, KNOWN_DESCRIPTORS);
}
