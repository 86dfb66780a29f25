/*
 * Calls of BLAS, LAPACK and FFTW. No such name is exported: each library's own imports are pointed
 * at stubs, which go on to the very function that the loader chose for that library.
 */
#pragma once

#include "common/compiler.h"
#include "sources/blas/routines.h"

#include <stdatomic.h>

enum { KERNEL_STUBS = 2048, KERNEL_STUB_BYTES = 16 };

struct kernel_binding {
    void *forward; /* first, for the stubs */
    void *target;
    _Atomic uint32_t function;
    struct routine routine;
    int (*count_threads)(void); /* its library's, or NULL */
};

extern HIDDEN struct kernel_binding *kernel_bindings[KERNEL_STUBS];
void *kernel_calls_forwarder(const struct routine *routine);
