/* The few things about a run that are most worth changing. */
#pragma once

#include "analysis/waits.h"

enum { MOST_FINDINGS = 3 };

enum finding_kind {
    FINDING_IMBALANCE,
    FINDING_MOVING_IMBALANCE,
    FINDING_SERIAL_WORK,
    FINDING_PICKLING,
    FINDING_TINY_MESSAGES,
    FINDING_SLOW_IMPORTS,
    FINDING_TOO_MANY_THREADS,
};

struct finding {
    enum finding_kind kind;
    double saving_s; /* an estimate of the runtime that fixing it would save */
    const struct function_profile *function; /* or NULL */
    const struct call_site *site;            /* or NULL */
    int64_t rank;                            /* or TRACE_UNKNOWN */

    /* Of an imbalance. Removing the excess saves `saving_s`, and spreading it `balancing_s`. */
    double wait_s, excess_s, balancing_s;
    char waiters[24]; /* a list of ranks */

    int64_t count, cores; /* messages, bytes or threads */
};

static inline bool finding_is_imbalance(const struct finding *finding)
{
    return finding->kind == FINDING_IMBALANCE || finding->kind == FINDING_MOVING_IMBALANCE ||
           finding->kind == FINDING_SERIAL_WORK;
}

struct findings {
    size_t count;
    struct finding list[MOST_FINDINGS]; /* the largest saving first */
};

/* `waits` need not have been analysed. */
bool findings_make(struct findings *findings, const struct profile *profile,
                   const struct waits *waits, const struct roles *roles);
