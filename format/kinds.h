/*
 * This module describes the kinds of function and operation that kinds.def lists. Any thread may
 * call its functions at any time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What the time within a call is spent on. */
enum time_class {
    CLASS_COMPUTE,
    CLASS_COMMUNICATION,
    CLASS_DEVICE_WAIT,
    CLASS_IO,
    TIME_CLASS_COUNT
};

/* Traits are never stored, so their values are free to change. */
enum trait {
    TRAIT_UNKNOWN = 1 << 0, /* the number has no row: a newer mpyprof wrote it */

    /* These traits belong to kinds of function. */
    TRAIT_PLACE = 1 << 1,       /* a line, address or library, which is never called */
    TRAIT_INTERCEPTED = 1 << 2, /* a library's call, recorded with the line that made it */
    TRAIT_ANNOTATION = 1 << 3,  /* named by the user */
    TRAIT_INSTANT = 1 << 4,     /* has no duration */
    TRAIT_LABELLED = 1 << 5,    /* is shown with its kind, as in "dgemm [kernel]" */
    TRAIT_ON_DEVICE = 1 << 6,   /* takes no thread's time */

    /* These traits belong to single functions. */
    TRAIT_STARTS_JOB = 1 << 7,
    TRAIT_ENDS_JOB = 1 << 8,
    TRAIT_POLLS = 1 << 9, /* tests for completion, and never blocks */
    TRAIT_PROBES = 1 << 10,
    TRAIT_CANCELS = 1 << 11,
    TRAIT_UNEVEN = 1 << 12,       /* an all-to-all in which a rank may have nothing for some */
    TRAIT_ASYNCHRONOUS = 1 << 13, /* its data moves at another time, so it has no bandwidth */
    TRAIT_SINGLE_PRECISION = 1 << 14,

    /* These traits belong to kinds of operation. */
    TRAIT_POINT_TO_POINT = 1 << 15, /* also of the functions that send and receive */
    TRAIT_SENDS = 1 << 16,
    TRAIT_PARTITIONED = 1 << 17,   /* matches only its like */
    TRAIT_COLLECTIVE = 1 << 18,    /* also of the functions of collective I/O */
    TRAIT_ENDS_REQUEST = 1 << 19,  /* also of the functions that end a split collective */
    TRAIT_SHAPE = 1 << 20,         /* has a shape and FLOPs, and not a peer and a tag */
    TRAIT_SKIPPED = 1 << 21,       /* its `bytes` counts operations that a pause left unrecorded */
    TRAIT_MOVES_NO_DATA = 1 << 22, /* its `bytes` is not an amount that was transferred */
};

enum function_kind {
#define FUNCTION_KIND(id, number, ...) FUNCTION_##id = (number),
#include "format/kinds.def"
};

enum operation_kind {
#define OPERATION_KIND(id, number, ...) OPERATION_##id = (number),
#include "format/kinds.def"
};

/*
 * Each of these is one more than the highest number of a kind, because a union is as large as its
 * largest member.
 */
enum {
    FUNCTION_KIND_COUNT = sizeof(union {
#define FUNCTION_KIND(id, number, ...) char of_##id[(number) + 1];
#include "format/kinds.def"
    }),
    OPERATION_KIND_END = sizeof(union {
#define OPERATION_KIND(id, number, ...) char of_##id[(number) + 1];
#include "format/kinds.def"
    })
};

struct kind_row {
    const char *name;
    enum time_class time_class;
    uint32_t traits;
};

/*
 * These never return NULL. A number without a row gives a row named "unknown", with TRAIT_UNKNOWN.
 */
const struct kind_row *function_kind(int64_t number);
const struct kind_row *operation_kind(int64_t number);

/*
 * Returns a function's own traits and its kind's. This matches patterns, so ask only once for each
 * function.
 */
uint32_t function_traits(int64_t kind, const char *name);

static inline bool operation_is(int64_t kind, uint32_t any_of_traits)
{
    return operation_kind(kind)->traits & any_of_traits;
}
