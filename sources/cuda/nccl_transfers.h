/*
 * This module names NCCL's operations, and writes them as transfers on a track "nccl" of their
 * device. The caller sees to it that one thread calls at a time.
 */
#pragma once

#include "common/array.h"
#include "lib/communication/communicators.h"
#include "lib/record/async_tracks.h"

/* What NCCL says of a communicator. */
struct nccl_identity {
    const char *name; /* may be NULL */
    uint64_t hash;
    int size; /* 0 before version 4 of the plugin, which does not tell it */
    int rank;
};

/* What NCCL says of an operation. */
struct nccl_issue {
    const char *name;      /* NCCL's, such as AllReduce */
    const char *algorithm; /* NULL for a message */
    const char *protocol;
    int peer;      /* or the root */
    int channels;  /* 0 if it is not known */
    int64_t bytes; /* count times the size of an element */
};

/* When and where a kernel ran, and which call path launched it. */
struct nccl_run {
    struct origin origin; /* without a node during a pause */
    int device;           /* -1 if it is not known */
    int64_t start_ticks;
    int64_t end_ticks;
};

/* One rank's place in a communicator. Zero-initialise it. */
struct nccl_member {
    struct communicator group;
    int64_t skipped;    /* collectives that a pause left out since the last recorded one */
    int64_t free_ticks; /* the earliest start that keeps a transfer behind the last one */
};

/* A kind of operation, such as an all-reduce. */
struct nccl_kind;

struct nccl_transfer {
    const struct nccl_kind *kind;
    uint32_t function; /* such as "nccl:all_reduce Ring/LL" */
    uint32_t call;     /* such as "nccl:all_reduce" */
    int64_t sequence;  /* of a collective within its communicator, once it is counted */
    struct spool_clock_anchor *anchor;
};

/* The operations of one kernel. Both arrays have an item for each. Zero-initialise it. */
struct nccl_transfers {
    ARRAY(struct nccl_transfer) details;
    ARRAY(struct async_operation) operations;
};

void nccl_transfers_join(struct nccl_member *member, const struct nccl_identity *identity);
void nccl_transfers_leave(struct nccl_member *member);

/* Finds a kind by the name of an operation or the symbol of a kernel. */
const struct nccl_kind *nccl_transfers_kind_of(const char *name);

/* Returns false when out of memory. */
bool nccl_transfers_add(struct nccl_transfers *transfers, const struct nccl_member *member,
                        const struct nccl_issue *issue);
void nccl_transfers_free(struct nccl_transfers *transfers);

/* Whether a kernel whose name has this kind could be the one that runs the transfers. */
bool nccl_transfers_fit(const struct nccl_transfers *transfers, const struct nccl_kind *kernel);

/* Gives the collectives their numbers, once it is certain that they run. */
void nccl_transfers_count(struct nccl_transfers *transfers, const struct nccl_member *member);

/* A run without a duration says that the times are not known. */
void nccl_transfers_write(const struct nccl_transfers *transfers, struct nccl_member *member,
                          const struct nccl_run *run);

/* Writes a kernel whose operations are not known. */
void nccl_transfers_write_kernel(const struct nccl_kind *kind, const struct nccl_run *run);

/* Keeps in the spool what the process would be waiting for if it hung now. NULL is for nothing. */
void nccl_transfers_set_pending(const struct nccl_transfers *transfers,
                                const struct nccl_member *member, int device);
