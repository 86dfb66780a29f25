/*
 * Pairs sends with receives by MPI's rule of order, and holds only what is in flight. Where the two
 * ranks are in different processes, both are told of either side, and come to the same pairs.
 */
#ifndef MPYPROF_CHANNELS_H
#define MPYPROF_CHANNELS_H

#include "analysis/replay/arrival.h"

enum side { SIDE_SEND, SIDE_RECEIVE };

struct message {
    struct arrival sides[2];
    int64_t bytes, tag;
    int64_t count;        /* more than 1 for a run that is not recorded on its side */
    struct message *next; /* in its channel, while it lacks its other side */
    int references;
};

struct channels {
    struct map open; /* by (communicator, sender, receiver, tag), while they hold anything */
    int64_t first_rank, end_rank; /* whose messages are counted here */
    int64_t waiting, matched, unmatched;
    bool out_of_memory;
};

/* Takes over the arrival. Returns a reference to the message, or NULL. */
struct message *channels_add(struct channels *channels, uint64_t key, enum side side,
                             const struct arrival *arrival);
/* So many went by unrecorded. */
void channels_skip(struct channels *channels, uint64_t key, enum side side, int64_t count);
/* The oldest send that no receive has taken, or NULL. */
const struct message *channels_peek(const struct channels *channels, uint64_t key);
/* Counts what is left as unmatched. */
void channels_finish(struct channels *channels);

void message_release(struct message *message);

#endif
