/*
 * This module connects the processes that write one trace together. Every rank must make each call,
 * in the same order.
 */
#pragma once

#include "common/array.h"
#include "common/text.h"

#include <limits.h>

enum reduction {
    REDUCE_SUM,
    REDUCE_MAX,
    REDUCE_SUM_BEFORE, /* over the ranks with lower numbers */
};

struct process_group {
    int rank;
    int size;
    uintptr_t comm; /* the MPI communicator, for HDF5 */
    void (*reduce)(const struct process_group *, enum reduction, int64_t *values, int count);
    void (*broadcast)(const struct process_group *, void *bytes, size_t size, int from);
    /*
     * Sends to rank + `distance` and receives from rank - `distance`, both modulo the size. Either
     * buffer may be NULL, to do only the other. Returns the bytes received.
     */
    int (*shift)(const struct process_group *, int distance, const void *sent, int sent_bytes,
                 void *received, int room_bytes);
    /* Groups the ranks by `colour`, which is not negative, and with `by_node` by node too. */
    struct process_group (*split)(const struct process_group *, bool by_node, int colour);
    void (*free)(struct process_group *);
};

/* This group holds only the calling process, and needs no communication library. */
extern const struct process_group process_group_alone;

/*
 * Returns true if `well` is true on every rank. Otherwise every rank gets the `failure` of the
 * first rank that failed.
 */
bool process_group_agree(const struct process_group *group, bool well, struct failure *failure);

typedef ARRAY(char) byte_buffer;

/* Appends the bytes. Returns false when out of memory. */
bool buffer_add(byte_buffer *to, const void *bytes, size_t size);

/*
 * Shifts a buffer of any size, and appends what arrives to `received`. Data reaches any rank in one
 * such step for each bit of its distance, so no rank talks to more than a few others. Returns false
 * when out of memory, which the other ranks do not notice. The group must have several ranks.
 */
bool process_group_pass(const struct process_group *group, int distance, const byte_buffer *sent,
                        byte_buffer *received);

static inline int process_group_distance(const struct process_group *group, int from, int to)
{
    return to >= from ? to - from : to - from + group->size;
}

/* The preload gives this order to a parallel writer, which it loads at the end of the job. */
struct collect_order {
    const struct process_group *group;
    const char *folder; /* NULL on a rank that has no spool */
    int owner_pid;
    char trace[PATH_MAX]; /* the name wanted, and afterwards the name taken */
    struct failure failure;
    void (*add_symbols)(const char *path); /* as in collector/collector.h */
};

typedef bool collect_function(struct collect_order *order);
#define COLLECT_SYMBOL "mpyprof_collect"
