/* The compute kernels that are known by name, and their standard operation counts. */
#pragma once

#include "lib/record/subscriptions.h"

#include <stdbool.h>
#include <stdint.h>

/* One name that a library may import: a routine in one precision and one calling convention. */
struct routine {
    const struct routine_row *row; /* NULL for FFTW */
    char name[24];
    enum kernel_type type;
    bool is_complex, in_pairs, by_value, wide, returns_real;
    int skipped_arguments; /* CBLAS's layout */
    int real_bytes;
    struct {
        enum { FFTW_EXECUTES, FFTW_DESTROYS, FFTW_SIZES, FFTW_ARRAY, FFTW_MANY, FFTW_GURU } form;
        int rank;
    } fftw;
};

/* What one call does. */
struct kernel_work {
    int64_t shape[3];     /* 0 where it has fewer dimensions */
    int64_t flops, bytes; /* `flops` is -1 where there is no standard count */
};

bool routines_find(const char *symbol, struct routine *routine);
/* Before the call. False if it only asks for the size of a workspace. */
bool routines_measure(const struct routine *routine, const uintptr_t *arguments,
                      struct kernel_work *work);
/* After it: whether LAPACK gave up part of the way. */
bool routines_failed(const struct routine *routine, const uintptr_t *arguments);

/* FFTW's work is told to its planner, so plans are remembered. Any thread may call. */
bool fftw_plans_find(const char *symbol, struct routine *routine);
void fftw_plans_update(const struct routine *routine, const uintptr_t *arguments, uintptr_t plan);
void fftw_plans_measure(uintptr_t plan, struct kernel_work *work);
