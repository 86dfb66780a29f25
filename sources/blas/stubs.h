/*
 * This header describes the stubs of stubs.S, and the routine that each one is bound to. A binding
 * is never freed.
 */
#pragma once

#include "common/compiler.h"
#include "sources/blas/routines.h"

#include <stdatomic.h>

enum { KERNEL_STUBS = 2048, KERNEL_STUB_BYTES = 16 };

struct kernel_binding {
    void *_Atomic forward; /* first, for the stubs */
    void *target;
    void *forwarder;                  /* times a call; it is `forward` at first */
    void *gate;                       /* takes the place of the forwarder once calls go unwatched */
    _Atomic uint64_t first_countdown; /* of its shortcut, or 0 */
    uint32_t number;                  /* of its stub */
    bool has_budget;                  /* its calls may come to go unwatched */
    _Atomic uint32_t function;
    struct routine routine;
    int (*count_threads)(void); /* its library's, or NULL */
};

extern HIDDEN struct kernel_binding *kernel_bindings[KERNEL_STUBS];
