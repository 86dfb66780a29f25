/* This header lists the kinds of call on a file. */
#pragma once

/*
 * Each row has the name of the kind's function in the trace, what counts it, and whose time it is.
 */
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
