/*
 * This module holds the calls on files that could not be recorded as they returned, because a
 * signal handler made them or a lock was taken. They wait here, with like calls added together,
 * until a later call or the end of recording counts them. Meanwhile the spool has them as skipped,
 * and so it has those that find no room. Any thread may call, even in a signal handler: nothing
 * here waits or calls malloc.
 */
#pragma once

#include "lib/record/tracks/track.h"
#include "sources/files/access_kinds.h"

struct postponed {
    enum access_kind kind;
    uint32_t file;       /* if it is FILE_UNKNOWN, then `path` names it */
    struct track *track; /* NULL if the calls have no place in a call tree */
    uint32_t node;       /* of their caller */
    uint32_t site;
    int line; /* if it is not 0, then it and `source` stand for `site` */
    bool within_mpi;
    bool path_exists;
    /* Calls are alike if they agree in the fields above and in the texts. */
    int64_t count;
    int64_t bytes;
    int64_t ticks;
    size_t number; /* of the entry */
    char path[SPOOL_NAME_BYTES];
    char source[SPOOL_NAME_BYTES];
};

/* An empty entry for one call, or NULL. The caller fills it, and then ends or cancels it. */
struct postponed *postponed_begin(void);
void postponed_end(struct postponed *call);
void postponed_cancel(struct postponed *call);

bool postponed_are_waiting(void);
/* Offers each entry to `take`, and removes it if that returns true. */
void postponed_take_each(bool (*take)(struct postponed *));
void postponed_leave_parent(void);
