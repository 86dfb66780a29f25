/* This file remembers FFTW's plans, since the size of a transform is told only to its planner. */
#include "common/map.h"
#include "common/text.h"
#include "lib/process/guard.h"
#include "sources/blas/routines.h"

#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map plans;                /* struct kernel_work * */
static _Atomic uint64_t generation = 1; /* changes with the plans */

/* The letter after "fftw" names the precision. */
static int real_bytes_of(const char *symbol)
{
    if (symbol[4] == '_')
        return 8;
    if (symbol[4] == 'f')
        return 4;
    return 16;
}

/*
 * A symbol is fftw[f|l]_ and then execute*, destroy_plan or
 * plan[_many|_guru[64]]_(dft[_r2c|_c2r]|r2r)[_1d].
 */
bool fftw_plans_find(const char *symbol, struct routine *routine)
{
    const char *rest = strchr(symbol, '_');
    if (!rest || rest - symbol > (ptrdiff_t)strlen("fftwf"))
        return false;
    *routine = (struct routine){.type = KERNEL_FFT,
                                .wide = strstr(rest, "guru64"),
                                .is_complex = !strstr(rest, "r2") && !strstr(rest, "c2r"),
                                .real_bytes = real_bytes_of(symbol)};
    TEXT_SET(routine->name, "%.*s_execute", (int)(rest - symbol), symbol);
    if (text_starts_with(rest, "_execute"))
        return true;
    if (text_ends_with(rest, "d"))
        routine->fftw.rank = rest[strlen(rest) - 2] - '0';
    if (strcmp(rest, "_destroy_plan") == 0)
        routine->fftw.form = FFTW_DESTROYS;
    else if (strstr(rest, "_guru"))
        routine->fftw.form = FFTW_GURU;
    else if (strstr(rest, "_many"))
        routine->fftw.form = FFTW_MANY;
    else if (routine->fftw.rank)
        routine->fftw.form = FFTW_SIZES;
    else
        routine->fftw.form = FFTW_ARRAY;
    return routine->fftw.form == FFTW_DESTROYS ||
           (text_starts_with(rest, "_plan_") && (strstr(rest, "_dft") || strstr(rest, "_r2r")));
}

/* This does without libm, which the preload does not link. */
static double binary_logarithm(double value)
{
    double result = 0;
    for (; value >= 2; result++)
        value /= 2;
    for (int bit = 1; bit <= 40; bit++) {
        value *= value;
        if (value >= 2) {
            result += 1.0 / (double)(INT64_C(1) << bit);
            value /= 2;
        }
    }
    return result;
}

/* A guru's dimension is a size and two strides. */
static int64_t size_at(const struct routine *routine, uintptr_t list, ptrdiff_t index)
{
    if (routine->fftw.form != FFTW_GURU)
        return ((const int *)list)[index];
    if (routine->wide)
        return ((const ptrdiff_t *)list)[3 * index];
    return ((const int *)list)[3 * index];
}

/* The count is the customary 5 N log2 N, and half of that for real data. */
static struct kernel_work describe(const struct routine *routine, const uintptr_t *arguments)
{
    struct kernel_work work = {0};
    bool listed = routine->fftw.form != FFTW_SIZES;
    double points = 1;
    double transforms = routine->fftw.form == FFTW_MANY ? (int)arguments[2] : 1;
    int rank = listed ? (int)arguments[0] : routine->fftw.rank;
    for (int i = 0; i < rank; i++) {
        int64_t size = listed ? size_at(routine, arguments[1], i) : (int)arguments[i];
        points *= (double)size;
        if (i < 3)
            work.shape[i] = size;
    }
    for (int i = 0; routine->fftw.form == FFTW_GURU && i < (int)arguments[2]; i++)
        transforms *= (double)size_at(routine, arguments[3], i);
    double flops_factor = 2.5;
    int reals_per_point = 2; /* read and written */
    if (routine->is_complex) {
        flops_factor = 5;
        reals_per_point = 4;
    }
    work.flops = (int64_t)(flops_factor * transforms * points * binary_logarithm(points) + 0.5);
    work.bytes = (int64_t)(transforms * points) * routine->real_bytes * reals_per_point;
    return work;
}

void fftw_plans_update(const struct routine *routine, const uintptr_t *arguments, uintptr_t plan)
{
    GUARD_SCOPE();
    struct kernel_work *work = NULL;
    if (routine->fftw.form == FFTW_DESTROYS)
        plan = arguments[0];
    else if (plan)
        work = malloc(sizeof *work);
    if (work)
        *work = describe(routine, arguments);
    pthread_mutex_lock(&lock);
    free((void *)(uintptr_t)map_get(&plans, plan));
    map_remove(&plans, plan);
    if (work && !map_put(&plans, plan, (uintptr_t)work))
        free(work);
    generation++;
    pthread_mutex_unlock(&lock);
}

void fftw_plans_measure(uintptr_t plan, struct kernel_work *work)
{
    pthread_mutex_lock(&lock);
    const struct kernel_work *known = (const void *)(uintptr_t)map_get(&plans, plan);
    if (known)
        *work = *known;
    else
        *work = (struct kernel_work){.flops = -1};
    pthread_mutex_unlock(&lock);
}

uint64_t fftw_plans_size(struct fftw_plan_cache *cache, uintptr_t plan)
{
    struct fftw_cached_plan *cached =
        &cache->plans[plan * HASH_MULTIPLIER >> (64 - FFTW_CACHE_BITS)];
    uint64_t present = atomic_load_explicit(&generation, memory_order_relaxed);
    if (UNLIKELY(cached->plan != plan || cached->generation != present)) {
        struct kernel_work work;
        fftw_plans_measure(plan, &work);
        *cached = (struct fftw_cached_plan){
            .plan = plan, .generation = present, .size = (uint64_t)work.flops};
    }
    return cached->size;
}
