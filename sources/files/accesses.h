/* Records a call on a file once it has returned, so that nothing of ours is open while it blocks.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each row: the name of its function in the trace, what counts it, and whose time it is. */
#define ACCESS_KINDS(X) \
    X(READ, "read", READS, DATA) \
    X(WRITE, "write", WRITES, DATA) \
    X(OPEN, "open", OPENS, METADATA) \
    X(CLOSE, "close", OTHERS, METADATA) \
    X(STAT, "stat", STATS, METADATA) \
    X(SYNC, "fsync", SYNCS, SYNC) \
    X(LIST, "readdir", OTHERS, METADATA) \
    X(RENAME, "rename", OTHERS, METADATA) \
    X(UNLINK, "unlink", OTHERS, METADATA) \
    X(MAP, "mmap", OTHERS, METADATA)

enum access_kind {
#define X(id, ...) ACCESS_##id,
    ACCESS_KINDS(X)
#undef X
};

struct access {
    enum access_kind kind;
    uint32_t file;
    int descriptor; /* of a read */
    int64_t bytes, start_ticks, end_ticks;
};

/* Whether the thread is in a call of MPI that is not about a file, and so makes no access. */
bool accesses_are_mpis_own(void);

/* On the thread that made it, within a guard scope. */
void accesses_add(const struct access *access);
