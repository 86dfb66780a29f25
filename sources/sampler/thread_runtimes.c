#include "sources/sampler/thread_runtimes.h"

#include "common/file.h"
#include "common/map.h"
#include "common/safe_read.h"
#include "common/text.h"

#include <sys/param.h>

enum { MOST_FRAMES = 48, LONGEST_SPIN_FUNCTION_BYTES = 16384, MOST_FUNCTIONS = 4096 };

/* Wheels add a hash to a library's name, so only its beginning counts. */
static const struct known_library {
    const char *prefix;
    enum thread_runtime runtime;
    bool has_no_threads; /* it leaves those to OpenMP */
} known_libraries[] = {
    {"libgomp", RUNTIME_OPENMP},
    {"libomp.", RUNTIME_OPENMP},
    {"libomp-", RUNTIME_OPENMP},
    {"libiomp5", RUNTIME_OPENMP},
    {"libnvomp", RUNTIME_OPENMP},
    {"libtbb.", RUNTIME_TBB},
    {"libtbb-", RUNTIME_TBB},
    {"workqueue.cpython", RUNTIME_WORKQUEUE},
    {"libopenblas", RUNTIME_BLAS},
    {"libscipy_openblas", RUNTIME_BLAS},
    {"libmkl_", RUNTIME_BLAS, .has_no_threads = true},
    {"libblis", RUNTIME_BLAS, .has_no_threads = true},
};

static struct pool {
    uintptr_t start; /* of its library */
    enum thread_runtime runtime;
} pools[MOST_POOLS];
static int pool_count;
static bool has_regions;
static struct map spin_functions; /* by start: 1, or 2 if the function spins */

static const struct known_library *find_known(const struct library *library)
{
    const char *name = path_base(library->path);
    for (size_t i = 0; i < COUNT_OF(known_libraries); i++)
        if (text_starts_with(name, known_libraries[i].prefix))
            return &known_libraries[i];
    return NULL;
}

static int pool_of(const struct library *library)
{
    for (int pool = 1; pool <= pool_count; pool++)
        if (pools[pool].start == library->start)
            return pool;
    return 0;
}

/* A BLAS may have been loaded by a general name, which is a link to its own. */
static void add_library(struct library *library)
{
    const char *name = path_base(library->path);
    if (strstr(name, "blas") || strstr(name, "lapack"))
        libraries_find(library->start);
    const struct known_library *known = find_known(library);
    library->is_blas = known && known->runtime == RUNTIME_BLAS;
    if (!known || known->has_no_threads || pool_of(library) || pool_count + 1 == MOST_POOLS)
        return;
    pools[++pool_count] = (struct pool){.start = library->start, .runtime = known->runtime};
    has_regions |= known->runtime != RUNTIME_BLAS;
}

void thread_runtimes_refresh(void)
{
    frame_walk_forget();
    map_free(&spin_functions);
    libraries_visit_new(add_library);
}

bool thread_runtimes_exist(void)
{
    return pool_count > 0;
}

bool thread_runtimes_have_regions(void)
{
    return has_regions;
}

enum thread_runtime thread_runtimes_kind(int pool)
{
    return pools[pool].runtime;
}

/* OpenBLAS waits in runs of `nop`, where it does not yield its core (YIELDING in its common.h). */
static bool holds_spin_loop(const struct unwind_entry *function)
{
#if defined(__x86_64__)
    static const uint8_t nops[] = {0x90, 0x90, 0x90, 0x90, 0x90, 0x90, 0x90, 0x90};
#else
    static const uint32_t nops[] = {0xd503201f, 0xd503201f, 0xd503201f, 0xd503201f,
                                    0xd503201f, 0xd503201f, 0xd503201f, 0xd503201f};
#endif
    static uint8_t code[LONGEST_SPIN_FUNCTION_BYTES];
    size_t got = safe_read_some(code, function->start, MIN(function->size_bytes, sizeof code));
    return memmem(code, got, nops, sizeof nops) != NULL;
}

/* The functions that hand out a BLAS's work do none themselves. Their names may be stripped. */
static bool is_in_spin_function(const struct frame_walk *walk)
{
    struct unwind_entry function;
    if (!libraries_find_unwind_entry(walk->library, walk->address, &function))
        return false;
    uint64_t known = map_get(&spin_functions, function.start);
    if (!known) {
        known = 1 + holds_spin_loop(&function);
        map_put_in_cache(&spin_functions, function.start, known, MOST_FUNCTIONS);
    }
    return known == 2;
}

/* A runtime waits through these, and work calls them too, so their caller decides. */
static bool is_system_library(const struct library *library)
{
    const char *name = path_base(library->path);
    return library->is_libc || text_starts_with(name, "linux-vdso") ||
           text_starts_with(name, "ld-linux");
}

static bool is_runtime(const struct library *library)
{
    int pool = pool_of(library);
    return pool && pools[pool].runtime != RUNTIME_BLAS;
}

struct thread_activity thread_runtimes_read(const struct stack_top *top, bool is_in_call)
{
    struct thread_activity activity = {0};
    struct frame_walk walk = frame_walk_begin(top);
    bool is_innermost = true;
    for (int depth = 0; depth < MOST_FRAMES && !(walk.library && walk.library->hidden); depth++) {
        int pool = 0;
        if (walk.library)
            pool = pool_of(walk.library);
        if (pool && pools[pool].runtime != RUNTIME_BLAS) {
            activity.pool = pool;
            activity.is_waiting |= is_innermost;
            break;
        }
        if (walk.library && walk.library->is_blas) {
            activity.is_in_blas = true;
            activity.pool = pool;
            if (is_innermost && pool)
                activity.is_waiting = is_in_call || is_in_spin_function(&walk);
        }
        is_innermost &= walk.library && is_system_library(walk.library);
        /* A hand-written kernel keeps a large buffer on the stack, where old addresses remain. */
        if (!frame_walk_step(&walk) &&
            (activity.is_in_blas || !frame_walk_search(&walk, is_runtime)))
            break;
    }
    return activity;
}
