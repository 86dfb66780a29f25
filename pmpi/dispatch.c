#include "pmpi/dispatch.h"

#include "config.h"
#include "lib/job/job.h"
#include "lib/loader/loaded_objects.h"
#include "lib/process/guard.h"
#include "lib/process/launcher.h"
#include "lib/record/episode.h"
#include "lib/record/names/functions.h"
#include "lib/record/recorder.h"
#include "lib/record/source.h"
#include "lib/record/span.h"
#include "lib/settings/settings.h"
#include "pmpi/mpi_library.h"

#include <dlfcn.h>
#include <pthread.h>

enum { TRAMPOLINE_BYTES = 32 };

extern HIDDEN char dispatch_trampolines[EXPORTED_COUNT][TRAMPOLINE_BYTES];
HIDDEN _Atomic(dispatch_function *) dispatch_slots[EXPORTED_COUNT];
dispatch_function *dispatch_next[WRAPPED_COUNT];
const char dispatch_names[EXPORTED_COUNT][EXPORTED_NAME_BYTES] = {EXPORTED_NAMES};

#define DECLARED(abi) extern const struct back_end abi##_back_end;
#define LISTED(abi) &abi##_back_end,
BACK_ENDS(DECLARED)
static const struct back_end *const back_ends[] = {BACK_ENDS(LISTED)};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static const struct back_end *back_end;
static bool bound;
static bool absent[WRAPPED_COUNT];
/* When sampling, these slots stay empty, so that each call comes by here and tells its caller. */
static _Atomic(dispatch_function *) fortran_targets[EXPORTED_COUNT];
THREAD_LOCAL uintptr_t dispatch_fortran_caller;

static int fail_as_unsupported(void)
{
    if (!back_end)
        return 1;
    return back_end->unsupported_error;
}

static int index_of(const char *name)
{
    for (int i = 0; i < WRAPPED_COUNT && text_starts_with(name, "MPI_"); i++)
        if (strcmp(name, dispatch_names[i]) == 0)
            return i;
    return -1;
}

static bool choose_absent(struct import *import, void *without_mpi)
{
    if (!import->weak || !loaded_objects_is_ours(import->address))
        return false;
    int index = index_of(import->name);
    import->address = NULL;
    return index >= 0 && (without_mpi || absent[index]);
}

/* Programs test weak references to find what their MPI provides; ours must not count. */
static void unbind_absent(struct link_map *object, void *without_mpi)
{
    loaded_objects_rebind(object, choose_absent, without_mpi);
}

static void go_without_back_end(void)
{
    struct launch launch = launcher_describe();
    bool placed = launch.rank >= 0 && launch.rank < launch.ranks;
    job_prepare();
    spool_note(SHORTFALL_NO_BACK_END);
    struct job job = {.rank = 0,
                      .size = 1,
                      .library = mpi_library.version,
                      .if_unfinished = "the ranks cannot meet without a back end"};
    if (placed) {
        job.rank = launch.rank;
        job.size = launch.ranks;
    }
    job_place(&job);
    if (launch.rank > 0)
        return;
    recorder_say_warnings();
    if (mpi_library.abi)
        text_say("no back end for %s (%s), so MPI calls are not recorded; to build one, "
                 "configure mpyprof --with-%s=/path/to/its/mpicc and install it again",
                 mpi_library.version, mpi_library.path, mpi_library.abi);
    else
        text_say("no back end for %s (%s), so MPI calls are not recorded; to build one, its ABI "
                 "must be MPICH's, Open MPI's or the standard one",
                 mpi_library.version, mpi_library.path);
}

static void bind_all(void)
{
    for (size_t i = 0; i < COUNT_OF(back_ends) && mpi_library.abi; i++)
        if (strcmp(back_ends[i]->abi, mpi_library.abi) == 0 && back_ends[i]->load())
            back_end = back_ends[i];
    for (int i = 0; i < WRAPPED_COUNT; i++) {
        void *next = dlsym(RTLD_NEXT, dispatch_names[i]);
        if (!next)
            next = dlsym(mpi_library.handle, dispatch_names[i]);
        dispatch_next[i] = (dispatch_function *)next;
        absent[i] = !dispatch_next[i];
    }
    for (int i = 0; i < WRAPPED_COUNT; i++) {
        const struct wrapper *wrapper = back_end ? &back_end->wrappers[i] : NULL;
        if (!absent[i])
            continue;
        loaded_objects_redirect(dispatch_trampolines[i], NULL);
        if (wrapper && wrapper->narrow && !absent[wrapper->classic])
            dispatch_next[i] = wrapper->narrow;
        else
            dispatch_next[i] = (dispatch_function *)fail_as_unsupported;
    }
    loaded_objects_each(unbind_absent, NULL);
    for (int i = 0; i < WRAPPED_COUNT; i++)
        dispatch_slots[i] = back_end ? back_end->wrappers[i].wrap : dispatch_next[i];
    if (!back_end)
        go_without_back_end();
}

static bool choose_wrapped(struct import *import, void *unused)
{
    (void)unused;
    if (import->name[0] != 'P')
        return false;
    int index = index_of(import->name + 1);
    if (index < 0)
        return false;
    import->address = dispatch_trampolines[index];
    return true;
}

/*
 * Many Fortran bindings call PMPI_* directly. Those calls are sent here, so that they are counted
 * once and in C terms.
 */
static void redirect_fortran(struct link_map *object, void *unused)
{
    static const char *const marks[] = {"pmpi_init_", "pmpi_init_f08_", "pmpir_init_f08_"};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        Dl_info info;
        void *mark = dlsym(object, marks[i]);
        if (mark && dladdr(mark, &info) && strcmp(info.dli_fname, object->l_name) == 0)
            loaded_objects_rebind(object, choose_wrapped, unused);
    }
}

static void bind_fortran(unsigned index, const void *caller)
{
    if (back_end)
        loaded_objects_each(redirect_fortran, NULL);
    fortran_targets[index] =
        (dispatch_function *)loaded_objects_find(dispatch_names[index], caller);
    recorder_configure();
    if (!(settings.mode & MODE_SAMPLE))
        dispatch_slots[index] = fortran_targets[index];
}

/* The caller holds the lock. */
static void bind_once(const void *caller)
{
    if (bound || !mpi_library_find(caller))
        return;
    bound = true;
    bind_all();
    sources_notify(ON_LIBRARY_LOADED);
}

dispatch_function *dispatch_bind(unsigned index, const void *caller)
{
    if (index >= WRAPPED_COUNT)
        dispatch_fortran_caller = (uintptr_t)caller;
    if (fortran_targets[index])
        return fortran_targets[index];
    GUARD_SCOPE();
    pthread_mutex_lock(&lock);
    bind_once(caller);
    dispatch_function *target;
    if (index >= WRAPPED_COUNT) {
        bind_fortran(index, caller);
        target = fortran_targets[index];
    } else {
        target = dispatch_slots[index];
    }
    static bool said;
    if (!target && !said) {
        said = true;
        text_say("%s was called, but no library in the program has it; link with the flags from "
                 "pkg-config --libs mpyprof",
                 dispatch_names[index]);
    }
    pthread_mutex_unlock(&lock);
    dlerror();
    if (!target)
        return (dispatch_function *)fail_as_unsupported;
    return target;
}

static void on_load(void)
{
    if (!dlsym(RTLD_DEFAULT, "PMPI_Init"))
        for (struct link_map *object = loaded_objects_first(); object; object = object->l_next)
            unbind_absent(object, object);
}

static bool mpi_says(const char *question)
{
    int (*ask)(int *) = (__typeof__(ask))mpi_library_symbol(question);
    int answer = 0;
    return ask && ask(&answer) == 0 && answer;
}

/*
 * The analysis takes these empty calls for the job's ends, as it takes MPI_Init and MPI_Finalize.
 */
static void record_bound(const char *name)
{
    struct span span;
    span_prepare(&span);
    if (!span_begin(&span, CLASS_COMMUNICATION, functions_intern(FUNCTION_MPI, name, "", 0, ""), 0))
        return;
    span_stop(&span);
    span_end(&span, CLASS_COMMUNICATION);
}

static void on_stop(void)
{
    if (episode_is_used && back_end && spool->ranks)
        record_bound("<end of cell>");
}

static void begin_episode(void)
{
    bool was_bound = bound;
    pthread_mutex_lock(&lock);
    bind_once(NULL);
    pthread_mutex_unlock(&lock);
    if (bound && !back_end && was_bound)
        go_without_back_end();
    if (back_end && mpi_says("PMPI_Initialized") && !mpi_says("PMPI_Finalized")) {
        record_bound("<start of cell>");
        back_end->adopt();
    }
    dlerror();
}

static void end_episode(void)
{
    if (back_end)
        back_end->abandon();
}

const struct source mpi_source = {{[ON_LOAD] = on_load,
                                   [ON_STOP] = on_stop,
                                   [ON_EPISODE_BEGIN] = begin_episode,
                                   [ON_EPISODE_END] = end_episode}};
