/* A thread as it entered a call: all that another, which waits for it, needs to know. */
#ifndef MPYPROF_ARRIVAL_H
#define MPYPROF_ARRIVAL_H

#include "analysis/replay/strand.h"

/* A moment on a thread, by the trace's own clock. */
struct moment {
    int64_t rank, thread, ns;
};

/* It holds a reference to each of the three. */
struct arrival {
    struct history *history; /* NULL in one that has not happened, or was not recorded */
    struct chain *chain;
    struct trail *trail;
    int32_t rank, thread;
    int64_t spells;
    int64_t ns, shift_ns, ideal_ns;
    int64_t in_step_ns; /* when it last waited for those whom it meets here */
};

static inline struct arrival arrival_keep(struct arrival arrival)
{
    arrival.history->references++;
    chain_keep(arrival.chain);
    trail_keep(arrival.trail);
    return arrival;
}

static inline struct arrival arrival_of(const struct strand *strand, int64_t in_step_ns)
{
    return arrival_keep((struct arrival){strand->history, strand->chain, strand->trail,
                                         (int32_t)strand->rank, strand->thread,
                                         strand->history->count, strand->call.start_ns,
                                         *strand->shift_ns, strand->ideal_ns, in_step_ns});
}

static inline void arrival_release(const struct arrival *arrival)
{
    history_release(arrival->history);
    chain_release(arrival->chain);
    trail_release(arrival->trail);
}

/* Any arrival is later than none. */
static inline bool arrival_is_later(const struct arrival *a, const struct arrival *b)
{
    return a->history && (!b->history || (a->ns != b->ns ? a->ns > b->ns : a->rank > b->rank));
}

static inline struct moment arrival_moment(const struct arrival *arrival)
{
    return (struct moment){arrival->rank, arrival->thread, arrival->ns - arrival->shift_ns};
}

/* Writes a letter that holds `head`, whose size is a multiple of eight, and then any arrival. */
void arrival_send(struct post *post, struct trails *trails, int to, int kind, const void *head,
                  size_t head_bytes, const struct arrival *arrival);
struct arrival arrival_receive(struct trails *trails, const struct letter *letter,
                               size_t head_bytes);

#endif
