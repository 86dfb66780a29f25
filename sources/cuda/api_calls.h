/*
 * This module records the calls of CUDA that issue work or wait for it, and remembers who issued
 * what.
 */
#pragma once

#include "lib/record/span.h"
#include "sources/cuda/cupti_abi.h"

struct issuer {
    struct origin origin;
    uint32_t correlation; /* of the outermost call, since the runtime calls the driver */
    uint16_t region;      /* the innermost open region, or 0 */
    uint16_t opening;     /* which of that region's occurrences */
    bool is_graph;        /* whether the call launched a graph */
};

struct kernel_launch {
    struct origin origin;
    uint32_t correlation;
    bool may_be_captured; /* whether any stream was being captured into a graph */
};

/* Returns false when out of memory. */
bool api_calls_start(void);

/* Whether this function of CUDA is wanted. If it is, the callback may be enabled for it. */
bool api_calls_choose(int domain, uint32_t id, const char *name);

cupti_callback api_calls_callback;

/*
 * Finds who issued some work. It returns false if that is not known, or no longer. Any thread may
 * call.
 */
bool api_calls_find(uint32_t correlation, struct issuer *issuer);

/*
 * Returns the origin of work that this thread issues now. A library's own thread issues work for
 * the main thread.
 */
struct origin api_calls_origin(void);

/* Gives the kernel that this thread has launched last, once. It returns false if there is none. */
bool api_calls_take_launch(struct kernel_launch *launch);

/* Whether CUPTI has told of a call and has not been stopped, so that kernels will be reported. */
bool api_calls_are_followed(void);
void api_calls_stop(void);

void api_calls_leave_parent(void);
