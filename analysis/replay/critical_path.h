/*
 * The chain of activities that has led to a moment. A thread that waits takes over the chain of the
 * one it waited for. Chains share their past, which is summed up as it grows, so memory stays flat.
 */
#ifndef MPYPROF_CRITICAL_PATH_H
#define MPYPROF_CRITICAL_PATH_H

#include "analysis/replay/paths.h"

struct chain;

/* NULL is the empty chain. Takes over the reference to `chain`, and returns it as it is if out of
 * memory. */
struct chain *chain_extend(struct chain *chain, int64_t activity, int64_t ns);
struct chain *chain_keep(struct chain *chain);
void chain_release(struct chain *chain);
/* Adds it to the activities' `critical_ns`. */
void chain_sum(const struct chain *chain, struct activity *activities);

#endif
