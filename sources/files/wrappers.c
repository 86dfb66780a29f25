/*
 * This file is the files source, which has wrappers for the functions in functions.def, and hooks
 * within stdio. All of their arguments fit in a word, so one signature serves them all. Most may be
 * called from a signal handler, so nothing that they reach may call malloc or wait for a lock.
 */
#include "lib/loader/loaded_objects.h"
#include "lib/loader/own_heap.h"
#include "lib/process/signal_frames.h"
#include "lib/record/source.h"
#include "lib/record/span.h"
#include "lib/settings/settings.h"
#include "sources/files/accesses.h"
#include "sources/files/async_requests.h"
#include "sources/files/callers.h"
#include "sources/files/file_names.h"
#include "sources/files/postponed.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PARAMETERS intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t f
#define ARGUMENTS a, b, c, d, e, f
typedef intptr_t function(PARAMETERS);

enum result { RESULT_STATUS, RESULT_DESCRIPTOR, RESULT_STREAM, RESULT_FOLDER };

/* A call under way. */
struct call {
    function *real;
    const void *return_address;
    const void *frame;
    intptr_t arguments[6];
};

static atomic_bool is_on;

ALWAYS_INLINE intptr_t forward(const struct call *call)
{
    const intptr_t *words = call->arguments;
    return call->real(words[0], words[1], words[2], words[3], words[4], words[5]);
}

ALWAYS_INLINE enum caller caller_of(const struct call *call)
{
    return atomic_load_explicit(&is_on, memory_order_relaxed)
               ? callers_identify(call->return_address, call->frame)
               : CALLER_IGNORED;
}

static COLD uint32_t look_up(int descriptor)
{
    GUARD_SCOPE();
    return file_names_of_descriptor(descriptor);
}

/*
 * The result's file is FILE_IGNORED if the call is not to be recorded. MPI carries out nonblocking
 * MPI-IO within any of its calls, so what it moves to and from the program's files counts.
 */
ALWAYS_INLINE struct access access_to(const struct call *call, enum access_kind kind,
                                      int descriptor)
{
    struct access access = {
        .kind = kind, .file = file_names_peek(descriptor), .descriptor = descriptor};
    if (access.file == FILE_IGNORED)
        return access;
    access.caller = caller_of(call);
    if (LIKELY(access.caller == CALLER_PROGRAM)) {
        if (UNLIKELY(access.file == FILE_UNKNOWN))
            access.file = look_up(descriptor);
    } else if (access.caller != CALLER_HANDLER) {
        bool moves_bytes = kind == ACCESS_READ || kind == ACCESS_WRITE;
        if (access.caller == CALLER_IGNORED || access.file == FILE_UNKNOWN || !moves_bytes)
            access.file = FILE_IGNORED;
    }
    return access;
}

ALWAYS_INLINE void add(const struct access *access)
{
    GUARD_SCOPE();
    accesses_add(access);
}

/* Another thread may get a closed descriptor's number at once, so it is forgotten on both sides. */
static intptr_t on_descriptor(const struct call *call, enum access_kind kind, int descriptor)
{
    bool is_anonymous = kind == ACCESS_MAP && (call->arguments[3] & MAP_ANONYMOUS);
    bool is_unused = kind == ACCESS_CLOSE && !file_names_peek(descriptor);
    struct access access = {.file = FILE_IGNORED};
    if (!is_anonymous && !is_unused)
        access = access_to(call, kind, descriptor);
    if (kind == ACCESS_CLOSE)
        file_names_forget((unsigned)descriptor, (unsigned)descriptor);
    else if (access.file == FILE_IGNORED)
        return forward(call);
    if (access.file != FILE_IGNORED)
        access.start_ticks = clock_ticks();
    intptr_t result = forward(call);
    if (kind == ACCESS_CLOSE)
        file_names_forget((unsigned)descriptor, (unsigned)descriptor);
    if (access.file == FILE_IGNORED)
        return result;
    access.end_ticks = clock_ticks();
    if ((kind == ACCESS_READ || kind == ACCESS_WRITE) && result > 0)
        access.bytes = result;
    else if (kind == ACCESS_MAP && result != -1)
        access.bytes = call->arguments[1];
    add(&access);
    return result;
}

static int descriptor_in(intptr_t result, enum result form)
{
    if (form == RESULT_STATUS || form == RESULT_DESCRIPTOR)
        return (int)result;
    if (!result)
        return -1;
    if (form == RESULT_STREAM)
        return fileno_unlocked((FILE *)result);
    return dirfd((DIR *)result);
}

/* The path is read only after the kernel has found it readable. */
static intptr_t on_path(const struct call *call, enum access_kind kind, int folder, int path,
                        enum result form)
{
    struct access access = {.kind = kind, .caller = caller_of(call), .file = FILE_IGNORED};
    /* A child of vfork may open from the same place as its parent, and has its own descriptors. */
    bool records = (access.caller == CALLER_PROGRAM || access.caller == CALLER_HANDLER) &&
                   (kind != ACCESS_OPEN || getpid() == spool->pid);
    if (records)
        access.start_ticks = clock_ticks();
    intptr_t result = forward(call);
    if (records)
        access.end_ticks = clock_ticks();
    GUARD_SCOPE();
    int opened = descriptor_in(result, form);
    access.descriptor = folder < 0 ? AT_FDCWD : (int)call->arguments[folder];
    access.path = (const char *)call->arguments[path];
    access.path_exists = opened >= 0;
    bool is_readable = access.path && (opened >= 0 || guard_saved_errno == ENOENT ||
                                       guard_saved_errno == ENOTDIR ||
                                       guard_saved_errno == EACCES || guard_saved_errno == EEXIST);
    if (records && is_readable) {
        if (access.caller == CALLER_HANDLER)
            access.file = FILE_UNKNOWN;
        else
            access.file = file_names_of_path(access.descriptor, access.path, access.path_exists);
    }
    /* A name under /dev or /proc may lead to a file, as /dev/stdout does. */
    if (kind == ACCESS_OPEN && opened >= 0 && access.file > FILE_IGNORED)
        access.file = file_names_note_open(opened, access.file);
    else if (kind == ACCESS_OPEN && opened >= 0)
        file_names_forget((unsigned)opened, (unsigned)opened);
    accesses_add(&access);
    return result;
}

/* A copy is a read of one file and a write of the other, each with half of the time. */
static intptr_t on_copy(const struct call *call, int from, int to)
{
    struct access source = access_to(call, ACCESS_READ, from);
    struct access target = access_to(call, ACCESS_WRITE, to);
    if (source.file == FILE_IGNORED && target.file == FILE_IGNORED)
        return forward(call);
    source.start_ticks = clock_ticks();
    intptr_t result = forward(call);
    target.end_ticks = clock_ticks();
    int64_t middle_ticks = (source.start_ticks + target.end_ticks) / 2;
    if (source.file == FILE_IGNORED)
        middle_ticks = source.start_ticks;
    else if (target.file == FILE_IGNORED)
        middle_ticks = target.end_ticks;
    source.end_ticks = target.start_ticks = middle_ticks;
    source.bytes = target.bytes = MAX(result, 0);
    add(&source);
    add(&target);
    return result;
}

static void begin_request(const struct call *call, enum access_kind kind,
                          const struct aiocb *request)
{
    struct access access = access_to(call, kind, request->aio_fildes);
    GUARD_SCOPE();
    async_requests_begin(request, kind, access.file, access.caller);
}

static intptr_t on_request(const struct call *call, enum access_kind kind, int at)
{
    const struct aiocb *request = (const struct aiocb *)call->arguments[at];
    begin_request(call, kind, request);
    intptr_t result = forward(call);
    if ((int)result != 0)
        async_requests_forget(request);
    return result;
}

static intptr_t on_async_read(const struct call *call)
{
    return on_request(call, ACCESS_READ, 0);
}

static intptr_t on_async_write(const struct call *call)
{
    return on_request(call, ACCESS_WRITE, 0);
}

static intptr_t on_async_sync(const struct call *call)
{
    return on_request(call, ACCESS_SYNC, 1);
}

/* The first of the requests that have ended gets the time of the wait. */
static void count_requests(const struct call *call, const struct aiocb *const *requests, int count,
                           int64_t start_ticks)
{
    for (int i = 0; i < count; i++) {
        if (!async_requests_has_ended(requests[i]))
            continue;
        enum caller caller = caller_of(call);
        GUARD_SCOPE();
        if (caller != CALLER_IGNORED && async_requests_count(requests[i], caller, start_ticks))
            start_ticks = 0;
    }
}

/* Without LIO_WAIT, the program may free a request as soon as it is told of its end. */
static intptr_t on_async_list(const struct call *call)
{
    const struct aiocb *const *requests = (const struct aiocb *const *)call->arguments[1];
    int mode = (int)call->arguments[0];
    int count = 0;
    if (mode == LIO_WAIT || mode == LIO_NOWAIT)
        count = (int)call->arguments[2];
    for (int i = 0; i < count; i++) {
        if (requests[i] && requests[i]->aio_lio_opcode == LIO_READ)
            begin_request(call, ACCESS_READ, requests[i]);
        else if (requests[i] && requests[i]->aio_lio_opcode == LIO_WRITE)
            begin_request(call, ACCESS_WRITE, requests[i]);
    }
    int64_t start_ticks = clock_ticks();
    intptr_t result = forward(call);
    if (mode == LIO_WAIT)
        count_requests(call, requests, count, start_ticks);
    return result;
}

static intptr_t on_async_result(const struct call *call)
{
    const struct aiocb *request = (const struct aiocb *)call->arguments[0];
    intptr_t result = forward(call);
    count_requests(call, &request, 1, 0);
    return result;
}

static intptr_t on_async_wait(const struct call *call)
{
    int64_t start_ticks = clock_ticks();
    intptr_t result = forward(call);
    count_requests(call, (const struct aiocb *const *)call->arguments[0], (int)call->arguments[1],
                   start_ticks);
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
 * on, __xstat and its like are there only for old programs, under a version.
 */
static void *look_up_next(const char *name)
{
    static const char *const versions[] = {"GLIBC_2.2.5", "GLIBC_2.4", "GLIBC_2.17"};
    void *found = dlsym(RTLD_NEXT, name);
    for (size_t i = 0; i < COUNT_OF(versions) && !found; i++)
        found = dlvsym(RTLD_NEXT, name, versions[i]);
    if (found)
        return found;
    if (text_starts_with(name, "fstatat"))
        return (void *)fstatat_directly;
    if (text_starts_with(name, "fstat"))
        return (void *)fstat_directly;
    if (text_starts_with(name, "lstat"))
        return (void *)lstat_directly;
    if (strcmp(name, "stat") == 0 || strcmp(name, "stat64") == 0)
        return (void *)stat_directly;
    return NULL;
}

/* NOLINTBEGIN: these are libc's other names for the functions. */
function __open;
function __read;
function __write;
function __close;
/* NOLINTEND */

/*
 * Finds the real function for a call that comes before the preload has started. An allocator may
 * make such calls as it starts, and dlsym may allocate.
 */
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

#define CALL(real, return_address) \
    &(struct call) \
    { \
        real, return_address, __builtin_frame_address(0), \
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
#define ASYNC(name, handler) ROW(name, handler(call))
#define REPLACES(name, first, last) ROW(name, on_replacement(call, first, last))

/* The label gives the wrapper libc's name without the headers' prototype. */
#define ROW(name, handling) \
    static function *_Atomic next_##name; \
    EXPORTED intptr_t wrap_##name(PARAMETERS) __asm__(#name); \
    intptr_t wrap_##name(PARAMETERS) \
    { \
        function *next = next_##name; \
        const struct call *call = \
            CALL(next ?: find_early(&next_##name, #name), __builtin_return_address(0)); \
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
 * A hook gives itself as the caller, so that the recorder's use of stdio is known as its own.
 */
#define STREAM_HOOK(name, kind) \
    static function *stream_##name; \
    static intptr_t hook_##name(PARAMETERS) \
    { \
        return on_descriptor(CALL(stream_##name, (void *)hook_##name), ACCESS_##kind, \
                             ((FILE *)a)->_fileno); \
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
    own_heap_install();
    file_names_start();
    spool->records_io = true;
    is_on = true;
}

static void stop(void)
{
    is_on = false;
    accesses_finish();
}

/* A forked child usually leaves so, and its recording is never stopped. */
static void count_postponed_calls(void)
{
    if (is_on && postponed_are_waiting() && spool->pid == getpid() && !signal_frames_in_handler())
        accesses_finish();
}

static void leave_parent(void)
{
    is_on = false;
    accesses_leave_parent();
    async_requests_leave_parent();
}

const struct source files_source = {{[ON_LOAD] = find_next_functions,
                                     [ON_START] = start,
                                     [ON_FORK] = leave_parent,
                                     [ON_IMMEDIATE_EXIT] = count_postponed_calls,
                                     [ON_STOP] = stop}};
