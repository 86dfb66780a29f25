/*
 * This module makes one rank's rows of the ledger. The recorded calls give exact amounts of time,
 * which are kept in accounts: one for each thread, function of the program's own, class and known
 * line. Samples then share out each account that has no line. They never add time to an account.
 */
#pragma once

#include "analysis/ledger/rows.h"
#include "analysis/lines/user_lines.h"

/* Appends rows, of which several may have the same key. On failure the trace says why. */
bool accounts_post_rank(ledger_rows *rows, struct user_lines *lines,
                        const struct rank_phases *phases);
