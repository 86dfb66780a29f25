/*
 * This module makes the ledger, which says where every second of every thread went. A thread's rows
 * add up to its life, and the main thread's rows in a phase add up to that phase. The manual
 * describes it for users.
 *
 * Within the runtime, the main thread's rows add up to the rank's division of time in
 * rank_profile.h, class by class. The efficiencies are sums over those divisions, so they are sums
 * over the ledger.
 *
 * A worker is a pair of a rank and a thread, so a pool's child processes and threads have rows as a
 * main thread does. The rows point into the profile, which must outlive them.
 */
#pragma once

#include "analysis/ledger/rows.h"
#include "analysis/lines/user_lines.h"

enum { LEDGER_FEW_RANKS = 8 };

struct ledger {
    ledger_rows rows; /* by rank, thread and phase, and then the longest first */
    size_t ranks;     /* how many ranks have rows */
};

/*
 * With a `most_ranks` of 0, the ledger covers a few ranks and reads no timeline that `phases` has
 * not read. Zero-initialise the ledger; it may be computed again. On failure the trace says why.
 * Free the ledger either way.
 */
bool ledger_compute(struct ledger *ledger, struct user_lines *lines, const struct phases *phases,
                    size_t most_ranks);
void ledger_free(struct ledger *ledger);
