/* This module knows the compute kernels by name, and their standard operation counts. */
#pragma once

#include "lib/record/subscriptions.h"

#include <stdbool.h>
#include <stdint.h>

/* One name that a library may import: a routine in one precision and one calling convention. */
struct routine {
    const struct routine_row *row; /* NULL for FFTW */
    char name[24];
    enum kernel_type type;
    bool is_complex;
    bool in_pairs;
    bool by_value;
    bool wide;
    bool returns_real;
    int skipped_arguments; /* CBLAS's layout */
    int first_dimension;   /* among the arguments */
    int last_dimension;    /* those from the first to this one are all dimensions */
    int workspace;         /* the place of `lwork` among the arguments, or 0 */
    int real_bytes;
    struct {
        enum { FFTW_EXECUTES, FFTW_DESTROYS, FFTW_SIZES, FFTW_ARRAY, FFTW_MANY, FFTW_GURU } form;
        int rank;
    } fftw;
};

/* What one call does. */
struct kernel_work {
    int64_t shape[3]; /* 0 where it has fewer dimensions */
    int64_t flops;    /* -1 where there is no standard count */
    int64_t bytes;
};

bool routines_find(const char *symbol, struct routine *routine);
/*
 * This is called before the call. It returns false if the call only asks for the size of a
 * workspace.
 */
bool routines_measure(const struct routine *routine, const uintptr_t *arguments,
                      struct kernel_work *work);
/* Whether LAPACK gave up part of the way. It is asked after the call. */
bool routines_failed(const struct routine *routine, const uintptr_t *arguments);

/* A library with 64-bit integers but the usual names is read by its low halves. */
ALWAYS_INLINE int64_t routines_integer(const struct routine *routine, uintptr_t argument)
{
    if (routine->by_value)
        return routine->wide ? (int64_t)argument : (int32_t)argument;
    return routine->wide ? *(const int64_t *)argument : *(const int32_t *)argument;
}

/* No routine has a dimension after so many arguments. */
enum { ROUTINES_SIZE_ARGUMENTS = 7 };

/* The product of a call's dimensions, which is a rough but quick measure of its work. */
ALWAYS_INLINE uint64_t routines_size(const struct routine *routine, const uintptr_t *arguments)
{
    uint64_t size = (uint64_t)routines_integer(routine, arguments[routine->first_dimension]);
    for (int i = routine->last_dimension; i > routine->first_dimension; i--)
        size *= (uint64_t)routines_integer(routine, arguments[i]);
    return size;
}

ALWAYS_INLINE bool routines_is_query(const struct routine *routine, const uintptr_t *arguments)
{
    return routine->workspace && routines_integer(routine, arguments[routine->workspace]) == -1;
}

/* FFTW's work is told to its planner, so plans are remembered. Any thread may call. */
bool fftw_plans_find(const char *symbol, struct routine *routine);
void fftw_plans_update(const struct routine *routine, const uintptr_t *arguments, uintptr_t plan);
void fftw_plans_measure(uintptr_t plan, struct kernel_work *work);

enum { FFTW_CACHE_BITS = 6 };

/* This cache spares one thread the lock on the plans. Zero-initialise it. */
struct fftw_plan_cache {
    struct fftw_cached_plan {
        uintptr_t plan;
        uint64_t generation;
        uint64_t size;
    } plans[1 << FFTW_CACHE_BITS];
};

/* Does as routines_size does, for an execution of the plan. An unknown plan is taken to be huge. */
uint64_t fftw_plans_size(struct fftw_plan_cache *cache, uintptr_t plan);
