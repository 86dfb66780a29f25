#include "sources/files/file_names.h"

#include "common/python_paths.h"
#include "common/secrets.h"
#include "lib/record/recorder_locks.h"
#include "lib/spool/spool.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Names past the first limit are folders. Past the second, they are folders ever further up. */
enum { MOST_FILES = 4096, MOST_FOLDERS = 1024, MOST_NAMES = MOST_FILES + MOST_FOLDERS + 256 };
enum { PATH_BYTES = SPOOL_NAME_BYTES - sizeof FOLDED_FILES_SUFFIX };

_Atomic uint32_t file_names_by_descriptor[KNOWN_DESCRIPTORS];
static _Atomic unsigned descriptors_end;

/*
 * A hash of the name picks its entry. The table never moves or fills, so only adding needs the
 * recorder's locks.
 */
static struct name {
    _Atomic uint64_t hash;
    _Atomic uint32_t offset; /* 0 in a free entry */
} names[1 << 13];
static _Atomic size_t name_count;

_Static_assert(MOST_NAMES < COUNT_OF(names) * 3 / 4, "a search must soon reach a free entry");

static bool is_no_file(const char *path)
{
    return path[0] != '/' || text_starts_with(path, "/proc/") || text_starts_with(path, "/sys/") ||
           text_starts_with(path, "/memfd:") ||
           (text_starts_with(path, "/dev/") && !text_starts_with(path, "/dev/shm/"));
}

/* The name's entry, or the free one where it would go. */
static struct name *probe(uint64_t hash)
{
    size_t i = hash % COUNT_OF(names);
    while (names[i].offset && names[i].hash != hash)
        i = (i + 1) % COUNT_OF(names);
    return &names[i];
}

static uint32_t add_masked(const char *name)
{
    char masked[SPOOL_NAME_BYTES];
    memcpy(masked, name, strlen(name) + 1);
    secrets_mask(masked);
    return spool_add_text(masked);
}

/*
 * Returns FILE_IGNORED if the name is new and is not added, or FILE_UNKNOWN if it cannot be added
 * now.
 */
static uint32_t find(const char *name, bool may_add)
{
    uint64_t hash = hash_text(0, name);
    struct name *entry = probe(hash);
    if (entry->offset && entry->hash == hash)
        return entry->offset;
    if (!may_add)
        return FILE_IGNORED;
    if (!recorder_locks_try())
        return FILE_UNKNOWN;
    entry = probe(hash);
    if (!entry->offset) {
        entry->hash = hash;
        entry->offset = add_masked(name);
        name_count += entry->offset != 0;
    }
    uint32_t file = entry->offset;
    if (!file)
        file = FILE_IGNORED;
    recorder_locks_release();
    return file;
}

static void fold_at(char *slash)
{
    memcpy(slash, FOLDED_FILES_SUFFIX, sizeof FOLDED_FILES_SUFFIX);
}

/* A package is one file, and so is the standard library. */
uint32_t file_names_intern(char path[SPOOL_NAME_BYTES], bool exists)
{
    char *part = (char *)python_path_module_part(path);
    size_t most_names = exists ? MOST_FILES : 0;
    if (part) {
        char *end = NULL;
        if (!python_path_is_stdlib(path))
            end = strchr(part, '/');
        if (!end)
            end = part - 1;
        fold_at(end);
        most_names = MOST_NAMES;
    }
    uint32_t file = find(path, name_count < most_names);
    most_names = MOST_FILES + MOST_FOLDERS;
    for (char *slash = strrchr(path, '/'); file == FILE_IGNORED && slash;
         slash = memrchr(path, '/', (size_t)(slash - path))) {
        fold_at(slash);
        file = find(path, slash == path || name_count < most_names);
        most_names = MOST_NAMES;
    }
    if (part && file > FILE_IGNORED)
        file |= FILE_INSTALLED;
    return file;
}

/* The number is spelt by hand, since printf needs more stack than a signal handler may have. */
static bool read_link(int descriptor, char path[SPOOL_NAME_BYTES])
{
    static const char folder[] = "/proc/self/fd/";
    char link[32] = "";
    char *start = link + sizeof link - 1;
    unsigned rest = (unsigned)descriptor;
    do {
        *--start = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    start = memcpy(start - (sizeof folder - 1), folder, sizeof folder - 1);
    ssize_t length = readlink(start, path, PATH_BYTES);
    path[MAX(length, 0)] = '\0';
    if (text_ends_with(path, " (deleted)"))
        path[strlen(path) - strlen(" (deleted)")] = '\0';
    return length > 0;
}

/* libc's getcwd allocates where the kernel gives no answer. */
static bool read_folder(int folder, char path[SPOOL_NAME_BYTES])
{
    if (folder != AT_FDCWD)
        return read_link(folder, path);
    return syscall(SYS_getcwd, path, PATH_BYTES) > 0 && path[0] == '/';
}

/* Unlike fstat, this asks no file server. */
static bool is_pipe(int descriptor)
{
    return fcntl(descriptor, F_GETPIPE_SZ) >= 0;
}

/* Leaves out "." and repeated slashes. ".." stays, since it may follow a link. */
static void append_parts(char path[SPOOL_NAME_BYTES], const char *more)
{
    size_t used = strcmp(path, "/") == 0 ? 0 : strlen(path);
    for (more += strspn(more, "/"); *more; more += strspn(more, "/")) {
        const char *part = more;
        size_t length = strcspn(part, "/");
        more += length;
        if ((length == 1 && part[0] == '.') || used + 2 > PATH_BYTES)
            continue;
        path[used++] = '/';
        size_t kept = MIN(length, PATH_BYTES - used);
        memcpy(path + used, part, kept);
        used += kept;
        path[used] = '\0';
    }
}

bool file_names_spell(int descriptor, const char *path, char whole[SPOOL_NAME_BYTES])
{
    if (!path) {
        if (!read_link(descriptor, whole))
            return false;
        bool is_file = !is_no_file(whole) && !is_pipe(descriptor);
        if (!is_file)
            file_names_note_open(descriptor, FILE_IGNORED);
        return is_file;
    }
    if (path[0] == '/')
        memcpy(whole, "/", sizeof "/");
    else if (!read_folder(descriptor, whole))
        memcpy(whole, "/...", sizeof "/...");
    append_parts(whole, path);
    return !is_no_file(whole);
}

uint32_t file_names_of_path(int folder, const char *path, bool exists)
{
    char whole[SPOOL_NAME_BYTES];
    if (!file_names_spell(folder, path, whole))
        return FILE_IGNORED;
    return file_names_intern(whole, exists);
}

uint32_t file_names_note_open(int descriptor, uint32_t file)
{
    if (file > FILE_IGNORED && !(file & FILE_INSTALLED) && is_pipe(descriptor))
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
    char whole[SPOOL_NAME_BYTES];
    if (!file_names_spell(descriptor, NULL, whole))
        return FILE_IGNORED;
    return file_names_note_open(descriptor, file_names_intern(whole, true));
}

void file_names_forget(unsigned first, unsigned last)
{
    for (unsigned descriptor = first; descriptor <= last && descriptor < descriptors_end;
         descriptor++)
        atomic_store_explicit(&file_names_by_descriptor[descriptor], FILE_UNKNOWN,
                              memory_order_relaxed);
}

void file_names_start(void)
{
    if (name_count)
        memset((void *)names, 0, sizeof names);
    name_count = 0;
    file_names_forget(0, KNOWN_DESCRIPTORS);
}
