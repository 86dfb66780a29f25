/*
 * The files source: wrappers for the functions in functions.def, and hooks within stdio. All of
 * their arguments fit in a word, so one signature serves them all.
 */
#include "lib/loader/loaded_objects.h"
#include "lib/record/source.h"
#include "lib/record/span.h"
#include "lib/settings/settings.h"
#include "sources/files/accesses.h"
#include "sources/files/callers.h"
#include "sources/files/file_names.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PARAMETERS intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t f
#define ARGUMENTS a, b, c, d, e, f
typedef intptr_t function(PARAMETERS);

enum result { RESULT_STATUS, RESULT_DESCRIPTOR, RESULT_STREAM, RESULT_FOLDER };

/* A call under way. */
struct call {
    function *real;
    const void *return_address, *frame;
    intptr_t arguments[6];
};

static atomic_bool is_on;

ALWAYS_INLINE intptr_t forward(const struct call *call)
{
    const intptr_t *words = call->arguments;
    return call->real(words[0], words[1], words[2], words[3], words[4], words[5]);
}

ALWAYS_INLINE bool is_wanted(const struct call *call)
{
    return atomic_load_explicit(&is_on, memory_order_relaxed) && !guard.in_recorder &&
           callers_is_program(call->return_address, call->frame) &&
           !(UNLIKELY(guard.frames[CLASS_COMMUNICATION]) && accesses_are_mpis_own());
}

static COLD uint32_t look_up(int descriptor)
{
    GUARD_SCOPE();
    return file_names_of_descriptor(descriptor);
}

/* FILE_IGNORED if the call is not to be recorded. */
ALWAYS_INLINE uint32_t file_of(const struct call *call, int descriptor)
{
    uint32_t file = file_names_peek(descriptor);
    return file == FILE_IGNORED || !is_wanted(call) ? FILE_IGNORED
           : LIKELY(file)                           ? file
                                                    : look_up(descriptor);
}

ALWAYS_INLINE void add(struct access access)
{
    access.end_ticks = access.end_ticks ? access.end_ticks : clock_ticks();
    GUARD_SCOPE();
    accesses_add(&access);
}

/* Another thread may get a closed descriptor's number at once, so it is forgotten on both sides. */
static intptr_t on_descriptor(const struct call *call, enum access_kind kind, int descriptor)
{
    bool is_anonymous = kind == ACCESS_MAP && (call->arguments[3] & MAP_ANONYMOUS),
         is_unused = kind == ACCESS_CLOSE && !file_names_peek(descriptor);
    uint32_t file = is_anonymous || is_unused ? FILE_IGNORED : file_of(call, descriptor);
    if (kind == ACCESS_CLOSE)
        file_names_forget((unsigned)descriptor, (unsigned)descriptor);
    else if (file == FILE_IGNORED)
        return forward(call);
    int64_t start_ticks = file == FILE_IGNORED ? 0 : clock_ticks();
    intptr_t result = forward(call), bytes = kind == ACCESS_READ || kind == ACCESS_WRITE ? result
                                             : kind == ACCESS_MAP && result != -1
                                                 ? call->arguments[1]
                                                 : 0;
    if (kind == ACCESS_CLOSE)
        file_names_forget((unsigned)descriptor, (unsigned)descriptor);
    if (file != FILE_IGNORED)
        add((struct access){kind, file, descriptor, bytes > 0 ? bytes : 0, start_ticks});
    return result;
}

static int descriptor_in(intptr_t result, enum result form)
{
    return form == RESULT_STATUS || form == RESULT_DESCRIPTOR ? (int)result
           : !result                                          ? -1
           : form == RESULT_STREAM                            ? fileno_unlocked((FILE *)result)
                                                              : dirfd((DIR *)result);
}

/* The path is read only after the kernel has found it readable. */
static intptr_t on_path(const struct call *call, enum access_kind kind, int folder, int path,
                        enum result form)
{
    /* A child of vfork may open from the same place as its parent, and has its own descriptors. */
    bool records = is_wanted(call) && (kind != ACCESS_OPEN || getpid() == spool->pid);
    int64_t start_ticks = records ? clock_ticks() : 0;
    intptr_t result = forward(call);
    int64_t end_ticks = records ? clock_ticks() : 0;
    GUARD_SCOPE();
    int opened = descriptor_in(result, form);
    const char *name = (const char *)call->arguments[path];
    bool is_readable =
        name && (opened >= 0 || guard_saved_errno == ENOENT || guard_saved_errno == ENOTDIR ||
                 guard_saved_errno == EACCES || guard_saved_errno == EEXIST);
    uint32_t file = records && is_readable
                        ? file_names_of_path(folder < 0 ? AT_FDCWD : (int)call->arguments[folder],
                                             name, opened >= 0)
                        : FILE_UNKNOWN;
    /* A name under /dev or /proc may lead to a file, as /dev/stdout does. */
    if (kind == ACCESS_OPEN && opened >= 0 && file > FILE_IGNORED)
        file = file_names_note_open(opened, file);
    else if (kind == ACCESS_OPEN && opened >= 0)
        file_names_forget((unsigned)opened, (unsigned)opened);
    if (file > FILE_IGNORED)
        accesses_add(&(struct access){kind, file, opened, 0, start_ticks, end_ticks});
    return result;
}

/* It is a read of one file and a write of the other, each with half of the time. */
static intptr_t on_copy(const struct call *call, int from, int to)
{
    uint32_t source = file_of(call, from), target = file_of(call, to);
    if (source == FILE_IGNORED && target == FILE_IGNORED)
        return forward(call);
    int64_t start_ticks = clock_ticks();
    intptr_t result = forward(call), bytes = result > 0 ? result : 0;
    int64_t end_ticks = clock_ticks(), middle_ticks = source == FILE_IGNORED ? start_ticks
                                                      : target == FILE_IGNORED
                                                          ? end_ticks
                                                          : (start_ticks + end_ticks) / 2;
    add((struct access){ACCESS_READ, source, from, bytes, start_ticks, middle_ticks});
    add((struct access){ACCESS_WRITE, target, to, bytes, middle_ticks, end_ticks});
    return result;
}

static intptr_t on_replacement(const struct call *call, int first, int last)
{
    intptr_t result = forward(call);
    file_names_forget((unsigned)call->arguments[first],
                      last < 0 ? UINT_MAX : (unsigned)call->arguments[last]);
    return result;
}

static intptr_t map_directly(PARAMETERS)
{
    return syscall(SYS_mmap, ARGUMENTS);
}

static intptr_t stat_directly(intptr_t path, intptr_t status)
{
    return syscall(SYS_newfstatat, AT_FDCWD, path, status, 0);
}

static intptr_t lstat_directly(intptr_t path, intptr_t status)
{
    return syscall(SYS_newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

static intptr_t fstat_directly(PARAMETERS)
{
    return syscall(SYS_fstat, ARGUMENTS);
}

static intptr_t fstatat_directly(PARAMETERS)
{
    return syscall(SYS_newfstatat, ARGUMENTS);
}

/*
 * Before glibc 2.33, libc.so lacks stat and its like, which this library itself calls. From then
 * on,
 * __xstat and its like are there only for old programs, under a version.
 */
static void *look_up_next(const char *name)
{
    static const char *const versions[] = {"GLIBC_2.2.5", "GLIBC_2.4", "GLIBC_2.17"};
    void *found = dlsym(RTLD_NEXT, name);
    for (size_t i = 0; i < COUNT_OF(versions) && !found; i++)
        found = dlvsym(RTLD_NEXT, name, versions[i]);
    return found                                                      ? found
           : text_starts_with(name, "fstatat")                        ? (void *)fstatat_directly
           : text_starts_with(name, "fstat")                          ? (void *)fstat_directly
           : text_starts_with(name, "lstat")                          ? (void *)lstat_directly
           : strcmp(name, "stat") == 0 || strcmp(name, "stat64") == 0 ? (void *)stat_directly
                                                                      : NULL;
}

function __open, __read, __write, __close; /* NOLINT: libc's other names for them */

/* For a call before the preload has started. An allocator may make these as it starts, and dlsym
 * may allocate. */
static COLD function *find_early(function *_Atomic *next, const char *name)
{
    static const struct {
        const char *name;
        function *real;
    } direct[] = {{"open", __open},   {"open64", __open}, {"read", __read},
                  {"write", __write}, {"close", __close}, {"mmap64", map_directly}};
    for (size_t i = 0; i < COUNT_OF(direct); i++)
        if (strcmp(name, direct[i].name) == 0)
            return direct[i].real;
    GUARD_SCOPE();
    function *found = (function *)look_up_next(name);
    *next = found;
    return found;
}

#define CALL(real) \
    &(struct call) \
    { \
        real, __builtin_return_address(0), __builtin_frame_address(0), \
        { \
            ARGUMENTS \
        } \
    }
#define ON_DESCRIPTOR(name, kind, at) \
    ROW(name, on_descriptor(call, ACCESS_##kind, (int)call->arguments[at]))
#define ON_FOLDER(name, kind) \
    ROW(name, on_descriptor(call, ACCESS_##kind, descriptor_in(a, RESULT_FOLDER)))
#define OPENS(name, folder, path, form) \
    ROW(name, on_path(call, ACCESS_OPEN, folder, path, RESULT_##form))
#define ON_PATH(name, kind, folder, path) \
    ROW(name, on_path(call, ACCESS_##kind, folder, path, RESULT_STATUS))
#define COPIES(name, from, to) \
    ROW(name, on_copy(call, (int)call->arguments[from], (int)call->arguments[to]))
#define REPLACES(name, first, last) ROW(name, on_replacement(call, first, last))

/* The label gives it libc's name without the headers' prototype. */
#define ROW(name, handling) \
    static function *_Atomic next_##name; \
    EXPORTED intptr_t wrap_##name(PARAMETERS) __asm__(#name); \
    intptr_t wrap_##name(PARAMETERS) \
    { \
        function *next = next_##name; \
        const struct call *call = CALL(next ?: find_early(&next_##name, #name)); \
        return handling; \
    }
#include "sources/files/functions.def"

/* A function that this libc lacks is withdrawn, so that a program that tests for it finds none. */
static void find_next_functions(void)
{
    static const struct {
        const char *name;
        function *_Atomic *next;
    } rows[] = {
#define ROW(name, handling) {#name, &next_##name},
#include "sources/files/functions.def"
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        function *found = (function *)look_up_next(rows[i].name);
        *rows[i].next = found;
        if (!found)
            loaded_objects_redirect(dlsym(RTLD_DEFAULT, rows[i].name), NULL);
    }
    dlerror();
}

/*
 * stdio reaches the kernel through a table of functions. Hooks there see what fprintf, fread and
 * all the others really read and write, and cost nothing while they stay within the buffer.
 */
#define STREAM_HOOK(name, kind) \
    static function *stream_##name; \
    static intptr_t hook_##name(PARAMETERS) \
    { \
        return on_descriptor(CALL(stream_##name), ACCESS_##kind, ((FILE *)a)->_fileno); \
    }
STREAM_HOOK(read, READ)
STREAM_HOOK(write, WRITE)
STREAM_HOOK(close, CLOSE)

static void hook_stream_function(const char *name, function **real, function *hook)
{
    enum { TABLE_WORDS = 21 };
    uintptr_t *const tables[] = {dlsym(RTLD_DEFAULT, "_IO_file_jumps"),
                                 dlsym(RTLD_DEFAULT, "_IO_wfile_jumps")};
    *real = (function *)dlsym(RTLD_DEFAULT, name);
    for (size_t t = 0; t < COUNT_OF(tables) && *real; t++)
        for (int i = 0; i < TABLE_WORDS && tables[t]; i++)
            if (tables[t][i] == (uintptr_t)*real)
                loaded_objects_overwrite(&tables[t][i], (uintptr_t)hook);
}

static void start(void)
{
    if (!settings.io || settings.mode == MODE_MPI)
        return;
    if (!stream_read) {
        hook_stream_function("_IO_file_read", &stream_read, hook_read);
        hook_stream_function("_IO_file_write", &stream_write, hook_write);
        hook_stream_function("_IO_file_close", &stream_close, hook_close);
    }
    spool->records_io = true;
    is_on = true;
}

static void stop(void)
{
    is_on = false;
}

static void leave_parent(void)
{
    stop();
    file_names_leave_parent();
}

const struct source files_source = {{[ON_LOAD] = find_next_functions,
                                     [ON_START] = start,
                                     [ON_FORK] = leave_parent,
                                     [ON_STOP] = stop}};
