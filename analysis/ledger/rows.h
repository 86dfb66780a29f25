/*
 * This header defines a row of the ledger, which says what one thread spent on one line, in one
 * phase and class.
 */
#pragma once

#include "analysis/ledger/classes.h"
#include "analysis/phases/phases.h"

#define LEDGER_SHORTEST_S 0.5e-9 /* less than this is an error of rounding */

/*
 * The placing says how a row's part within the runtime was found. The values run from the least
 * certain way to the most.
 */
enum placing { PLACING_GUESSED, PLACING_SAMPLED, PLACING_KNOWN, PLACING_COUNT };

struct ledger_row {
    int64_t rank;
    int64_t thread; /* 0 is the main thread; the others follow in the trace's order */
    int64_t pid;
    enum phase phase;
    const struct function_profile *function; /* the innermost of the program's own, or NULL */
    const struct function_profile *site;     /* the line in that function, or NULL */
    enum ledger_class time_class;
    bool imports;          /* whether the line loads a module */
    bool by_library;       /* whether it is communication that a library makes beneath the line */
    bool is_native_worker; /* whether it is a native thread's work beside the line's own thread */
    bool estimated;
    enum placing placing;
    double time_s;
    double in_runtime_s; /* the part of `time_s` that lies within the runtime */
    double weight;       /* how many ranks this row's rank stands for */
};

typedef ARRAY(struct ledger_row) ledger_rows;
