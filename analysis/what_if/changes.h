/*
 * This module describes changes to a run, as a user asks for them or the analysis proposes them.
 * The replay carries a clock for each scenario, and a scenario is all the changes that have its
 * number. Changes are plain values, so that the processes of a replay can share them.
 */
#pragma once

#include "analysis/totals/profile.h"

enum { SCENARIOS = 16, MOST_USER_CHANGES = 16, MOST_CHANGES = MOST_USER_CHANGES + 2 * SCENARIOS };

enum change_kind {
    CHANGE_SCALE,         /* the target takes `factor` times as long */
    CHANGE_CALLS,         /* the target's calls that communicate take `factor` times as long */
    CHANGE_BALANCE,       /* every rank spends `mean_s` in the target */
    CHANGE_RELIEVE,       /* a rank that spends more than `mean_s` in the target is rid of it */
    CHANGE_EXCESS,        /* the time beyond `mean_s` in the target takes `factor` times as long */
    CHANGE_CAP,           /* no call of `function` takes longer than `mean_s` */
    CHANGE_RANK,          /* all the work of `rank` takes `factor` times as long */
    CHANGE_OTHER_RANKS,   /* the work of all ranks but `rank` takes `factor` times as long */
    CHANGE_OWN_CORES,     /* each rank's work takes only the time for which it had a core */
    CHANGE_LATENCY,       /* every message and collective takes `latency_ns` longer */
    CHANGE_IDEAL_NETWORK, /* messages and collectives take no time */
    CHANGE_AT_ONCE,       /* no rank waits for its turn */
};

struct change {
    enum change_kind kind;
    int scenario;
    /*
     * The target is a function or region of this name or, with a line, a file whose path ends with
     * it.
     */
    char name[TRACE_MAX_TEXT_BYTES];
    int64_t line;
    int64_t function; /* the id that takes the name's place, where the analysis proposes it */
    /* The program's other functions stay as they are, and so does a line's communication. */
    bool spares_callees;
    bool takes_library_comm; /* but the communication of a library that the line calls goes too */
    double factor;
    double mean_s;
    int64_t rank;
    int64_t latency_ns;
};

struct changes {
    int count;
    struct change list[MOST_CHANGES];
};

/* Reads a change such as relax=0.5. It needs no trace, so `mean_s` and a rank's factor are unset.
 */
bool change_parse(struct change *change, const char *text, struct failure *failure);

/*
 * Returns whether the text is a change such as workers=8, which a replay of the tasks answers.
 * `workers` is then its number, or 0 with a failure.
 */
bool change_parse_workers(int64_t *workers, const char *text, struct failure *failure);

/* Returns whether the function or region, or the line of source, is the change's target. */
bool change_names_function(const struct change *change, const struct function_profile *function);
bool change_names_line(const struct change *change, const struct function_profile *site);

static inline bool change_has_target(const struct change *change)
{
    return change->kind == CHANGE_SCALE || change->kind == CHANGE_CALLS ||
           change->kind == CHANGE_BALANCE || change->kind == CHANGE_RELIEVE ||
           change->kind == CHANGE_EXCESS;
}

/*
 * Returns whether the change applies to a part of its target that communicates, or to one that does
 * not.
 */
static inline bool change_applies_to(const struct change *change, bool communicates)
{
    return change->kind == CHANGE_SCALE || communicates == (change->kind == CHANGE_CALLS);
}
