/*
 * This source wraps the calls that change a process's privileges or namespaces, which would go
 * wrong beside mpyprof's own threads.
 *
 * libc repeats a change of ids in every thread, and aborts if the results differ. Capabilities are
 * changed for the calling thread alone. So wherever ours differ from the caller's, our threads are
 * replaced by new ones, which inherit from it. The kernel refuses some changes of namespace to a
 * process that has a second thread.
 */
#include "common/array.h"
#include "common/file.h"
#include "common/text.h"
#include "lib/loader/loaded_objects.h"
#include "lib/process/own_thread.h"
#include "lib/record/source.h"
#include "lib/spool/spool.h"

#include <dlfcn.h>
#include <grp.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

/* No header of libc declares it. */
int capset(void *header, const void *data);

/* clang-format off */
#define WRAPPED(X) \
    X(setuid) X(seteuid) X(setreuid) X(setresuid) X(setfsuid) \
    X(setgid) X(setegid) X(setregid) X(setresgid) X(setfsgid) \
    X(setgroups) X(initgroups) X(capset) X(prctl) X(unshare) X(setns)
/* clang-format on */

enum wrapped {
#define X(name) WRAPPED_##name,
    WRAPPED(X)
#undef X
};

static struct wrapper {
    const char *name;
    void *function;
    void *_Atomic next;
} wrappers[] = {
#define X(name) {#name, (void *)(name)},
    WRAPPED(X)
#undef X
};

static void *next_function(enum wrapped index)
{
    struct wrapper *wrapper = &wrappers[index];
    if (!wrapper->next)
        wrapper->next = dlsym(RTLD_NEXT, wrapper->name);
    return wrapper->next;
}

#define NEXT(name) ((__typeof__(name) *)next_function(WRAPPED_##name))

/* A signal handler may call these two, and must not wait for the loader's lock. */
static void find_signal_safe_functions(void)
{
    next_function(WRAPPED_setuid);
    next_function(WRAPPED_setgid);
}

static void replace_threads(void)
{
    own_thread_suspend_all();
    own_thread_resume_all();
}

static void match_threads(void)
{
    if (!own_thread_all_match_caller())
        replace_threads();
}

/* Another user cannot open the spool to make it larger. */
static void before_change_of_user(void)
{
    enum { RESERVED_BYTES = 4 << 20 };
    if (spool && geteuid() == 0 && spool->pid == getpid())
        spool_reserve(RESERVED_BYTES);
    match_threads();
}

EXPORTED int setuid(uid_t user)
{
    before_change_of_user();
    PRIVILEGES_CHANGE_SCOPE();
    return NEXT(setuid)(user);
}

EXPORTED int seteuid(uid_t effective)
{
    before_change_of_user();
    PRIVILEGES_CHANGE_SCOPE();
    return NEXT(seteuid)(effective);
}

EXPORTED int setreuid(uid_t real, uid_t effective)
{
    before_change_of_user();
    PRIVILEGES_CHANGE_SCOPE();
    return NEXT(setreuid)(real, effective);
}

EXPORTED int setresuid(uid_t real, uid_t effective, uid_t saved)
{
    before_change_of_user();
    PRIVILEGES_CHANGE_SCOPE();
    return NEXT(setresuid)(real, effective, saved);
}

EXPORTED int setgid(gid_t group)
{
    match_threads();
    PRIVILEGES_CHANGE_SCOPE();
    return NEXT(setgid)(group);
}

EXPORTED int setegid(gid_t effective)
{
    match_threads();
    PRIVILEGES_CHANGE_SCOPE();
    return NEXT(setegid)(effective);
}

EXPORTED int setregid(gid_t real, gid_t effective)
{
    match_threads();
    PRIVILEGES_CHANGE_SCOPE();
    return NEXT(setregid)(real, effective);
}

EXPORTED int setresgid(gid_t real, gid_t effective, gid_t saved)
{
    match_threads();
    PRIVILEGES_CHANGE_SCOPE();
    return NEXT(setresgid)(real, effective, saved);
}

EXPORTED int setgroups(size_t count, const gid_t *groups)
{
    match_threads();
    return NEXT(setgroups)(count, groups);
}

EXPORTED int initgroups(const char *user, gid_t group)
{
    match_threads();
    return NEXT(initgroups)(user, group);
}

EXPORTED int setfsuid(uid_t user)
{
    int previous = NEXT(setfsuid)(user);
    match_threads();
    return previous;
}

EXPORTED int setfsgid(gid_t group)
{
    int previous = NEXT(setfsgid)(group);
    if (group != (gid_t)-1 && group != (gid_t)previous)
        replace_threads();
    return previous;
}

EXPORTED int capset(void *header, const void *data)
{
    int result = NEXT(capset)(header, data);
    match_threads();
    return result;
}

EXPORTED int prctl(int option, ...)
{
    unsigned long words[4];
    va_list arguments;
    va_start(arguments, option);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = va_arg(arguments, unsigned long);
    va_end(arguments);
    int result = NEXT(prctl)(option, words[0], words[1], words[2], words[3]);
    bool changes_privileges = option == PR_CAPBSET_DROP || option == PR_SET_NO_NEW_PRIVS ||
                              option == PR_SET_SECUREBITS ||
                              (option == PR_CAP_AMBIENT && words[0] != PR_CAP_AMBIENT_IS_SET);
    if (changes_privileges && result == 0)
        replace_threads();
    return result;
}

EXPORTED int unshare(int flags)
{
    bool needs_one_thread = flags & (CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM);
    if (needs_one_thread)
        own_thread_suspend_all();
    int result = NEXT(unshare)(flags);
    if (needs_one_thread)
        own_thread_resume_all();
    return result;
}

EXPORTED int setns(int file, int kind)
{
    bool needs_one_thread = kind != CLONE_NEWPID;
    if (needs_one_thread)
        own_thread_suspend_all();
    int result = NEXT(setns)(file, kind);
    if (needs_one_thread)
        own_thread_resume_all();
    return result;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* A look-up in libc's own handle would pass the preload by. */
static void *find_with_wrappers(void *handle, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        if (strcmp(name, wrappers[i].name) == 0 && next_function(i) == dlsym(handle, name))
            return wrappers[i].function;
    return dlsym(handle, name);
}

static bool choose_look_up(struct import *import, void *unused)
{
    (void)unused;
    import->address = (void *)find_with_wrappers;
    return strcmp(import->name, "dlsym") == 0;
}

static void bind_if_foreign_interface(struct link_map *object, void *unused)
{
    const char *name = path_base(object->l_name);
    if (text_starts_with(name, "_ctypes.") || text_starts_with(name, "_cffi_backend."))
        loaded_objects_rebind(object, choose_look_up, unused);
}

static void bind_new_libraries(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct loaded_objects_seen seen;
    if (!spool || pthread_mutex_trylock(&lock) != 0)
        return;
    loaded_objects_each_new(&seen, bind_if_foreign_interface, NULL);
    dlerror();
    pthread_mutex_unlock(&lock);
}

const struct source process_changes_source = {
    {[ON_LOAD] = find_signal_safe_functions, [ON_LIBRARY_LOADED] = bind_new_libraries}};
