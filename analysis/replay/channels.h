/*
 * This module matches sends with receives. A channel is a communicator, sender, receiver and tag,
 * and within a channel MPI keeps messages in order. Only messages in flight are held. Where the two
 * ranks are on different processes, both processes see both sides, and find the same pairs.
 */
#pragma once

#include "analysis/replay/mailbox.h"
#include "analysis/replay/partition.h"
#include "analysis/replay/results.h"

enum side { SIDE_SEND, SIDE_RECEIVE };

/*
 * A posting is one side of a message. Without an arrival, it stands for `skipped` messages that
 * were not recorded.
 */
struct posting {
    uint64_t channel;
    enum side side;
    int32_t peer;
    int64_t skipped;
    int64_t bytes;
    int64_t tag;
};

struct message {
    struct arrival sides[2];
    int64_t bytes;
    int64_t tag;
    int64_t count;        /* more than 1 for a run that is not recorded on its side */
    struct message *next; /* in its channel, while it lacks its other side */
    enum side side;       /* the side that came first */
    int references;
    bool is_given_up; /* the other side has turned out not to be recorded */
};

/* Zero-initialise all but the first three fields. */
struct channels {
    struct mailbox *mailbox;
    const struct partition *partition;
    struct replay_counts *counts;
    struct map open; /* the channels that hold anything, by key */
    int64_t waiting; /* messages that lack a side */
    bool out_of_memory;
};

/* Takes over the arrival. Returns a reference to the message, or NULL if it cannot be matched. */
struct message *channels_post(struct channels *channels, const struct posting *posting,
                              const struct arrival *arrival);
/* Reads a PACKET_POSTING. */
void channels_receive(struct channels *channels, const struct packet *packet);
/* Returns the oldest send that no receive has taken, or NULL. */
const struct message *channels_peek(const struct channels *channels, uint64_t key);
/* Counts what is left as unmatched, and frees it. */
void channels_finish(struct channels *channels);

void message_release(struct message *message);
