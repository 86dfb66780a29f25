/* Lists the sends or the receives of all of a rank's threads, each with how its request ended. */
#pragma once

#include "analysis/timeline/events.h"

/* One side of a message. */
struct transfer {
    uint64_t key, communicator;
    int64_t row;       /* among its rank's operations */
    int64_t peer, tag; /* wildcards are resolved where the request's end tells how */
    int64_t bytes, start_ns;
    int64_t matched_by_ns; /* a receive takes no message that is sent later */
    bool has_request, has_ended, is_complete, lacks_status, is_cancelled, may_be_cancelled;
    /* For whoever matches them. */
    bool is_taken;
    struct transfer *next;
};

typedef ARRAY(struct transfer) transfer_list;

/* A transfer goes by its request or, having none, by its row. */
static inline uint64_t transfer_key(int64_t request, int64_t row)
{
    return request ? (uint64_t)request : ~(uint64_t)row;
}

/* These two are false on a failure, which the trace then holds. */
bool transfers_add_receives(struct trace *trace, int64_t rank, transfer_list *receives);
/* Adds those that were not cancelled, with the sender as their peer. */
bool transfers_add_sends(struct trace *trace, int64_t sender, int64_t receiver,
                         transfer_list *sends);
/* Into the order in which they began. */
void transfers_sort(transfer_list *transfers);
