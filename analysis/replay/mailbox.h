/*
 * This module carries all communication between the processes of a replay. A packet may be sent at
 * any time; it is held until all processes deliver together. It may carry an arrival, which the
 * receiver can then use like one of its own.
 */
#pragma once

#include "analysis/replay/arrival.h"
#include "common/process_group.h"

enum { TO_ALL_OTHERS = -1 };

enum packet_kind {
    PACKET_COMMUNICATOR, /* how many of its members the sender replays */
    PACKET_POSTING,      /* a send or a receive, for the process that has its peer */
    PACKET_ENTRIES,      /* members have entered a collective */
    PACKET_ABSENCE,      /* a member of a communicator has ended early */
    PACKET_FRONTIER,     /* how far a rank has come; it follows all that the rank did before */
    PACKET_SEGMENT,      /* a segment of the receiver's, to which the sender still refers */
    PACKET_ROUND,        /* some ranks' part in one round, for process 0 */
    PACKET_BLAME,
    PACKET_FINAL_ARRIVAL,
    PACKET_CALLS, /* these four are results, for process 0 */
    PACKET_DELAY,
    PACKET_CAUSE,
    PACKET_STEP,
};

/* The contents follow the packet in memory. */
struct packet {
    int32_t from;
    int32_t to;
    int32_t kind;
    uint32_t size_bytes; /* of the contents; a multiple of eight */
};

/*
 * Zero-initialise all but the first field. Free the mailbox after every arrival that it has given.
 */
struct mailbox {
    const struct process_group *group;
    byte_buffer written;
    byte_buffer leaving;
    byte_buffer delivered;
    size_t read_bytes;
    struct remote_segments *remote; /* all that are in use here */
    struct map exported; /* our segments that others may refer to, each with a reference */
    size_t exported_after_sweep;
    bool out_of_memory;
};

/* `to` may be this process. `arrival` may be NULL; if not, the size is a multiple of eight. */
void mailbox_send(struct mailbox *mailbox, int to, enum packet_kind kind, const void *contents,
                  size_t size_bytes, const struct arrival *arrival);
#define MAILBOX_SEND(mailbox, to, kind, contents) \
    mailbox_send(mailbox, to, kind, &(contents), sizeof(contents), NULL)

/* This is collective. One process's packets to another keep their order. */
void mailbox_deliver(struct mailbox *mailbox);
/* Returns the next packet of the last delivery, or NULL. */
const struct packet *mailbox_read(struct mailbox *mailbox);
/*
 * Returns the arrival that follows `size_bytes` of contents, which the caller then owns. It is all
 * zero if there is none.
 */
struct arrival mailbox_arrival(struct mailbox *mailbox, const struct packet *packet,
                               size_t size_bytes);

static inline const void *packet_contents(const struct packet *packet)
{
    return packet + 1;
}

bool mailbox_wants_sweep(const struct mailbox *mailbox);
/*
 * Releases the segments that no process refers to any more. This is collective, and no packet may
 * be under way.
 */
void mailbox_sweep(struct mailbox *mailbox);
void mailbox_free(struct mailbox *mailbox);
