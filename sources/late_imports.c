/*
 * This source serves a library that was loaded late, as by a notebook. The loader binds nothing to
 * the functions that such a library exports, such as read and MPI_Send. So other objects' imports
 * of those functions are rebound.
 */
#include "common/file.h"
#include "common/text.h"
#include "lib/loader/loaded_objects.h"
#include "lib/record/episode.h"
#include "lib/record/source.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct link_map *own_object;

/* A wrapper passes the call on to libc, and so would cut out any tool that lies before libc. */
static bool is_taken_by_another(const char *name)
{
    void *next = dlsym(RTLD_NEXT, name);
    return next && next != dlsym(RTLD_DEFAULT, name);
}

/* A weak import that nothing provides stays empty, since the program may test it. */
static bool choose_own(struct import *import, void *unused)
{
    (void)unused;
    if (!import->address || strcmp(import->name, "getenv") == 0)
        return false;
    void *own = dlsym(own_object, import->name);
    if (!loaded_objects_is_ours(own) || is_taken_by_another(import->name))
        return false;
    import->address = own;
    return true;
}

static void bind_object(struct link_map *object, void *unused)
{
    const char *name = path_base(object->l_name);
    if (object != own_object && !text_starts_with(name, "ld-") &&
        !text_starts_with(name, "libc.so") && !text_starts_with(name, "libpthread.so"))
        loaded_objects_rebind(object, choose_own, unused);
}

/* RTLD_DEFAULT would also search this library itself. */
static bool is_preloaded(void)
{
    return loaded_objects_is_ours(dlsym(dlopen(NULL, RTLD_LAZY), "mpyprof_native_module"));
}

static void bind_new_libraries(void)
{
    static struct loaded_objects_seen seen;
    /* Whoever holds the lock may be waiting for the loader, and we may be within a dlopen. */
    if (!episode_is_used || pthread_mutex_trylock(&lock) != 0)
        return;
    if (!own_object)
        own_object = dlopen(loaded_objects_at(&lock)->l_name, RTLD_LAZY | RTLD_NOLOAD);
    if (own_object && !is_preloaded())
        loaded_objects_each_new(&seen, bind_object, NULL);
    dlerror();
    pthread_mutex_unlock(&lock);
}

const struct source late_imports_source = {{[ON_LIBRARY_LOADED] = bind_new_libraries}};
