/*
 * This file is the source of BLAS, LAPACK and FFTW. It points each library's imports of those
 * routines at stubs.
 */
#include "sources/blas/kernel_calls.h"

#include "common/map.h"
#include "lib/loader/loaded_objects.h"
#include "lib/record/source.h"
#include "lib/record/subscriptions.h"
#include "lib/record/tracks/block_counts.h"
#include "lib/settings/settings.h"
#include "sources/blas/kernel_budget.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

extern HIDDEN char kernel_stubs[KERNEL_STUBS][KERNEL_STUB_BYTES];
struct kernel_binding *kernel_bindings[KERNEL_STUBS];

static struct map stubs_by_target; /* index + 1 */
static struct loaded_objects_seen seen;
static atomic_bool was_asked;

/* With lazy binding, an import that has yet to be called still points into its own library. */
static void *target_of(struct link_map *object, const struct import *import)
{
    if (loaded_objects_at(import->address) != object)
        return import->address;
    void *target = dlsym(RTLD_DEFAULT, import->name);
    if (!target)
        target = dlsym(object, import->name);
    /* If the executable takes a function's address, every look-up gives its own PLT entry. */
    struct link_map *holder = loaded_objects_at(target);
    if (!holder || holder == object)
        return NULL;
    return target;
}

static void *find_thread_count(void *target)
{
    static const char *const names[] = {"openblas_get_num_threads",
                                        "openblas_get_num_threads64_",
                                        "scipy_openblas_get_num_threads",
                                        "scipy_openblas_get_num_threads64_",
                                        "MKL_Get_Max_Threads",
                                        "bli_thread_get_num_threads"};
    struct link_map *holder = loaded_objects_at(target);
    if (!holder)
        return NULL;
    void *library = dlopen(holder->l_name, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return NULL;
    void *found = NULL;
    for (size_t i = 0; i < COUNT_OF(names) && !found; i++)
        found = dlsym(library, names[i]);
    dlclose(library);
    return found;
}

static bool choose_kernel(struct import *import, void *object)
{
    struct routine routine;
    bool is_bound = (uintptr_t)import->address - (uintptr_t)kernel_stubs < sizeof kernel_stubs;
    if (is_bound || !routines_find(import->name, &routine))
        return false;
    void *target = target_of(object, import);
    if (!target)
        return false;
    uint64_t key = hash_text((uintptr_t)target, import->name);
    uint64_t index = stubs_by_target.count;
    struct kernel_binding *binding = NULL;
    if (!map_get(&stubs_by_target, key) && index < KERNEL_STUBS)
        binding = malloc(sizeof *binding);
    if (binding) {
        *binding = (struct kernel_binding){.forward = kernel_calls_forwarder(&routine),
                                           .target = target,
                                           .forwarder = kernel_calls_forwarder(&routine),
                                           .gate = kernel_calls_gate(&routine),
                                           .number = (uint32_t)index,
                                           .has_budget = kernel_budget_applies(),
                                           .routine = routine};
        if (routine.type != KERNEL_FFT)
            binding->count_threads = (int (*)(void))find_thread_count(target);
        kernel_bindings[index] = binding;
        map_put(&stubs_by_target, key, index + 1);
    }
    index = map_get(&stubs_by_target, key);
    if (!index)
        return false;
    import->address = kernel_stubs[index - 1];
    return true;
}

static void bind_object(struct link_map *object, void *unused)
{
    (void)unused;
    loaded_objects_rebind(object, choose_kernel, object);
}

/* A count or a monitor may ask for kernels in a mode that does not record them. */
static void bind_new_libraries(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    bool by_default = settings.flops == FLOPS_MODEL ||
                      (settings.mode != MODE_MPI && settings.flops != FLOPS_HARDWARE &&
                       settings.flops != FLOPS_NONE);
    if (kernel_totals.wanted || subscriptions_want(TOPIC_KERNELS))
        was_asked = true;
    /* Whoever holds the lock may be waiting for the loader, and we may be within a dlopen. */
    if (!(was_asked || by_default) || pthread_mutex_trylock(&lock) != 0)
        return;
    loaded_objects_each_new(&seen, bind_object, NULL);
    dlerror();
    pthread_mutex_unlock(&lock);
}

const struct source blas_source = {{[ON_LIBRARY_LOADED] = bind_new_libraries,
                                    [ON_JOB_STARTED] = bind_new_libraries,
                                    [ON_FORK] = kernel_budget_leave_parent}};
