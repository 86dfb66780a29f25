/*
 * This module follows the calls of torch.distributed that are in flight. A call has one request,
 * and one or more of PyTorch's Work objects, which gloo's threads run. Any thread may call.
 *
 * The thread that issues a request holds it until work_issued. From then on it may be taken by any
 * thread that waits, which reports its end and frees it.
 */
#pragma once

#include "lib/communication/communicators.h"
#include "lib/record/span.h"

#include <sys/queue.h>

struct work_request {
    /* The issuer fills these in. */
    struct envelope envelope;
    struct peers peers;
    uint32_t number;
    uint32_t function;
    uint32_t transfer; /* the function that stands for it while it runs */
    struct origin origin;
    struct spool_collective collective;
    bool aligns_clocks;

    int unfinished;
    bool is_issued;
    bool has_failed;
    int64_t start_ticks;
    int64_t end_ticks;
    struct spool_clock_anchor *anchor;
    ARRAY(const void *) works;
    TAILQ_ENTRY(work_request) link;
};

TAILQ_HEAD(work_list, work_request);

void work_add(struct work_request *request, const void *work);
/* `work` is the one that the call returned, or NULL if it threw. */
void work_issued(struct work_request *request, const void *work);

/* gloo's threads call these two. */
void work_started(const void *work);
void work_finished(const void *work, bool failed);

/* What a thread is about to wait for. */
struct work_wait {
    struct envelope envelope;
    uint32_t function;
};

/*
 * With NULL for `work`, this looks at the latest collective. It returns false if there is no
 * request, or its end has been reported.
 */
bool work_peek(const void *work, struct work_wait *wait);
/* Whether the latest collective is still running. */
bool work_is_running(void);
/* The main thread enters or leaves a call, in which no collective counts as hidden. */
void work_set_blocked(bool blocked);

/* These move requests to `taken`. The first takes the request of a work whose wait has returned. */
void work_take(const void *work, struct work_list *taken);
void work_take_finished(int64_t before_ticks, struct work_list *taken);
/* How many collectives have yet to be taken. */
size_t work_count(void);
void work_free(struct work_request *request);

void work_leave_parent(void);
