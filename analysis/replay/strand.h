/* One thread in the replay: reads its events, and tells what it does between its MPI calls. */
#ifndef MPYPROF_STRAND_H
#define MPYPROF_STRAND_H

#include "analysis/replay/history.h"
#include "analysis/replay/trails.h"
#include "analysis/timeline/events.h"

enum { STRAND_GAPS = 32 };

/* Time between events, whose function may end much later. */
struct gap {
    int64_t start_ns, end_ns;
    int32_t from, to; /* the paths that were running on either side, or -1 */
};

/* A request that has begun, as the look ahead found it to end. */
struct outcome {
    bool known, cancelled;
    int64_t peer, tag;
};

struct strand {
    struct paths *paths;
    struct events events;
    int32_t first_path, thread;
    int64_t rank;
    bool is_main, by_samples, has_started;
    int64_t *shift_ns; /* its rank's: what its clock has been put forward by */
    void (*on_region)(void *context, struct strand *, const struct event *);
    void *context;

    struct event call; /* the MPI call that is next, or under way; its node is a path */
    int64_t now_ns;    /* up to which its time is accounted for */
    int64_t ideal_ns;  /* where it would be on an instant network */
    int64_t useful_ns;
    int32_t running, last_call;
    struct chain *chain;
    struct trail *trail;
    struct history *history;
    int gap_count;
    struct gap gaps[STRAND_GAPS];

    struct events scout; /* reads ahead, once that is needed */
    struct map scouted;  /* outcomes, by request */
    bool scouts_all;     /* and not only wildcard receives */
};

/* Reads on to the next MPI call. False at the end. */
bool strand_advance(struct strand *strand);
void strand_spend(struct strand *strand, int64_t activity, int64_t start_ns, int64_t end_ns,
                  int64_t ns);
/* How a request that the present call begins will end on this thread. */
struct outcome strand_look_ahead(struct strand *strand, int64_t request);
void strand_close(struct strand *strand);

#endif
