/*
 * This module lists the sends or the receives of all of a rank's threads, each with how its request
 * ended.
 */
#pragma once

#include "analysis/timeline/events.h"

/* A transfer is one side of a message. */
struct transfer {
    uint64_t key;
    uint64_t communicator;
    int64_t row;  /* among its rank's operations */
    int64_t peer; /* a wildcard is resolved if the request's end tells how */
    int64_t tag;  /* resolved as `peer` is */
    int64_t bytes;
    int64_t start_ns;
    int64_t matched_by_ns; /* a receive takes no message that is sent later */
    bool has_request;
    bool has_ended;
    bool is_complete;
    bool lacks_status;
    bool is_cancelled;
    bool may_be_cancelled;
    /* Whoever matches the transfers may use these fields. */
    bool is_taken;
    struct transfer *next;
};

typedef ARRAY(struct transfer) transfer_list;

/* A transfer goes by its request or, having none, by its row. */
static inline uint64_t transfer_key(int64_t request, int64_t row)
{
    if (request)
        return (uint64_t)request;
    return ~(uint64_t)row;
}

/* These two functions return false on a failure, which the trace then holds. */
bool transfers_add_receives(struct trace *trace, int64_t rank, transfer_list *receives);
/* Adds the sends that were not cancelled, with the sender as their peer. */
bool transfers_add_sends(struct trace *trace, int64_t sender, int64_t receiver,
                         transfer_list *sends);
/* Sorts the transfers into the order in which they began. */
void transfers_sort(transfer_list *transfers);
