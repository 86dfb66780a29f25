/*
 * This file is the memory source. The preload exports no allocator: libraries' imports of the
 * program's allocator are rebound to wrappers, which call that allocator.
 */
#include "common/file.h"
#include "lib/loader/loaded_objects.h"
#include "lib/record/memory_hooks.h"
#include "lib/record/source.h"
#include "lib/settings/settings.h"
#include "sources/memory/allocations.h"
#include "sources/memory/family_memory.h"
#include "sources/memory/memory_lines.h"

#include <dlfcn.h>
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct loaded_objects_seen seen;
static struct link_map *allocator;
static struct link_map *interpreter_object;
static bool is_forked;

/* Returns NULL for the stub by which an executable gives another library's function an address. */
static struct link_map *definer_of(const void *function)
{
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    struct link_map *object = NULL;
    if (function && dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) &&
        (!symbol || symbol->st_shndx != SHN_UNDEF))
        dladdr1(function, &info, (void **)&object, RTLD_DL_LINKMAP);
    return object;
}

/* Objects come in the order in which the loader searches them. */
static void find_real_functions(struct link_map *object, void *unused)
{
    (void)unused;
    for (const struct allocator_function *function = allocator_functions; function->name;
         function++) {
        if (*function->real)
            continue;
        void *found = dlsym(object, function->name);
        if (found && definer_of(found) == object)
            *function->real = found;
    }
}

/* An import that leads to another allocator, as it may under RTLD_DEEPBIND, is left alone. */
static bool choose_wrapper(struct import *import, void *object)
{
    for (const struct allocator_function *function = allocator_functions; function->name;
         function++) {
        if (import->name[0] != function->name[0] || strcmp(import->name, function->name) != 0)
            continue;
        bool is_real =
            import->address == *function->real ||
            (definer_of(import->address) == object &&
             (object == interpreter_object || dlsym(object, import->name) == *function->real));
        import->address = function->wrapper;
        return is_real && *function->real;
    }
    return false;
}

/*
 * Unless allocations are sampled, only the libraries that make Python's objects and arrays are
 * wanted.
 */
static void bind_object(struct link_map *object, void *unused)
{
    (void)unused;
    const char *name = path_base(object->l_name);
    bool makes_arrays = object == interpreter_object ||
                        text_starts_with(name, "_multiarray_umath") ||
                        text_starts_with(name, "libc10.so");
    if (object != allocator && !text_starts_with(name, "libmpyprof") &&
        !text_starts_with(name, "ld-") && (settings.memory || makes_arrays))
        loaded_objects_rebind(object, choose_wrapper, object);
}

static void bind_new_libraries(void)
{
    /* Whoever holds the lock may be waiting for the loader, and we may be within a dlopen. */
    if (!spool || !(settings.mode || settings.memory) || (spool->mode & MODE_EMULATED) ||
        pthread_mutex_trylock(&lock) != 0)
        return;
    if (!allocator) {
        loaded_objects_each(find_real_functions, NULL);
        allocator = definer_of(*allocator_functions[0].real);
    }
    if (!interpreter_object)
        interpreter_object = definer_of(dlsym(RTLD_DEFAULT, "Py_IsInitialized"));
    spool->samples_memory = settings.memory && allocator;
    if (allocator)
        loaded_objects_each_new(&seen, bind_object, NULL);
    dlerror();
    pthread_mutex_unlock(&lock);
}

static void start(void)
{
    memory_lines_start();
    family_memory_start();
    bind_new_libraries();
}

/* A forked child gets its spool at its first recorded call, and its libraries are bound already. */
static void start_if_forked(void)
{
    if (!is_forked)
        return;
    spool->samples_memory = settings.memory && allocator;
    memory_lines_start();
}

static void leave_parent(void)
{
    is_forked = true;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    memory_lines_leave_parent();
    family_memory_leave_parent();
}

static void stop(void)
{
    memory_lines_freeze();
    family_memory_stop();
}

const struct memory_hooks memory_hooks = {.note_run = memory_lines_note_run,
                                          .note_line = memory_lines_note_line,
                                          .read = memory_lines_read,
                                          .look_at_family = family_memory_look};

const struct source memory_source = {{[ON_START] = start_if_forked,
                                      [ON_LIBRARY_LOADED] = bind_new_libraries,
                                      [ON_INTERPRETER_READY] = start,
                                      [ON_JOB_STARTED] = start,
                                      [ON_SCRIPT_END] = memory_lines_freeze,
                                      [ON_FORK] = leave_parent,
                                      [ON_STOP] = stop}};
