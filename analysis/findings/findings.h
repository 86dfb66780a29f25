/* The few things about a run that are most worth changing. */
#pragma once

#include "analysis/waits.h"

enum { MOST_FINDINGS = 3, MOST_PROPOSED_FINDINGS = 32 };

/* Each kind, and its name in JSON. tools/summary/findings/ puts it into words with word_<name>. */
#define FINDING_KINDS(X) \
    X(IMBALANCE, imbalance) \
    X(MOVING_IMBALANCE, moving_imbalance) \
    X(SERIAL_WORK, serial_work) \
    X(PICKLING, pickling) \
    X(TINY_MESSAGES, tiny_messages) \
    X(SLOW_IMPORTS, slow_imports) \
    X(TOO_MANY_THREADS, too_many_threads)

enum finding_kind {
#define X(id, name) FINDING_##id,
    FINDING_KINDS(X)
#undef X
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
    double weighed_s;     /* decides whether it is worth showing; 0 withdraws it */
};

static inline bool finding_is_imbalance(const struct finding *finding)
{
    return finding->kind == FINDING_IMBALANCE || finding->kind == FINDING_MOVING_IMBALANCE ||
           finding->kind == FINDING_SERIAL_WORK;
}

struct findings {
    size_t count;
    struct finding list[MOST_PROPOSED_FINDINGS]; /* in the end, the largest saving first */
};

/* What the rules look at. */
struct evidence {
    const struct profile *profile;
    const struct waits *waits; /* need not have been analysed */
    const struct roles *roles;
};

/*
 * The rules, each in a file of this folder, in the order in which they run. One that knows the
 * cause behind an earlier finding amends or withdraws that. On failure the trace says why.
 */
#define FINDING_RULES(X) \
    X(find_imbalance) \
    X(find_costly_messages) \
    X(find_slow_start) \
    X(find_machine_faults)

typedef bool finding_rule(struct findings *findings, const struct evidence *evidence);
#define X(rule) finding_rule rule;
FINDING_RULES(X)
#undef X

void findings_propose(struct findings *findings, struct finding finding, double weighed_s);
bool findings_make(struct findings *findings, const struct evidence *evidence);
