/*
 * This module records a call on a file once the call has returned, so that nothing of ours is open
 * while it blocks. It never calls malloc and never waits. A call whose line, file and path have
 * been seen before takes no lock. Any other is recorded if the recorder's locks are free, and is
 * postponed if not. Call within a guard scope.
 */
#pragma once

#include "sources/files/access_kinds.h"
#include "sources/files/callers.h"

struct access {
    enum access_kind kind;
    enum caller caller;
    /*
     * If this is FILE_UNKNOWN, then `path` names the file from the folder `descriptor`. Without a
     * path, `descriptor` is the file's own.
     */
    uint32_t file;
    int descriptor;
    const char *path;
    bool path_exists;
    int64_t bytes;
    int64_t start_ticks;
    int64_t end_ticks;
};

/*
 * The thread that made the call adds it. This is safe in a signal handler, if `caller` says that it
 * is in one.
 */
void accesses_add(const struct access *access);

/*
 * Does as accesses_add does, for the end of an asynchronous request that was made from the line
 * `site`.
 */
void accesses_add_completed(const struct access *access, uint32_t site, bool within_mpi);

/* Counts all that has been postponed, as recording ends. */
void accesses_finish(void);
void accesses_leave_parent(void);
