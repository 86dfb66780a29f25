/*
 * Pairs sends with receives, and the members' parts in a collective, by MPI's rules of order. Only
 * what is in flight is held.
 */
#ifndef MPYPROF_MATCHING_H
#define MPYPROF_MATCHING_H

#include "analysis/replay/strand.h"

/* A thread as it entered a call. */
struct arrival {
    struct strand *strand; /* NULL until then, and if that was not recorded */
    int64_t ns, ideal_ns;
    struct chain *chain;
};

enum side { SIDE_SEND, SIDE_RECEIVE };

struct message {
    struct arrival sides[2];
    int64_t bytes, tag;
    int64_t count;        /* more than 1 for a run that is not recorded on its side */
    struct message *next; /* in its channel, while it lacks its other side */
    int references;
};

struct collective {
    struct meeting_place *place;
    int64_t number;
    struct arrival root, latest;
    int64_t entered, inside; /* those that were not recorded count as entered */
    bool has_gaps;
};

/* A communicator, window or file, over all ranks. */
struct meeting_place {
    int64_t members, recorded; /* the second: those whose timelines have not ended */
    struct map open;           /* by number */
};

struct matching {
    struct map channels; /* struct channel *, while they hold anything */
    struct map places;   /* struct meeting_place *, by id */
    int64_t messages, unmatched_messages, collectives, unmatched_collectives;
    bool out_of_memory;
};

struct arrival matching_arrival(struct strand *strand);

/* Returns a reference to the message, or NULL. Without a `strand`, `count` went by unrecorded. */
struct message *matching_add(struct matching *matching, uint64_t channel, enum side side,
                             struct strand *strand, int64_t count);
/* The oldest send that no receive has taken, or NULL. */
const struct message *matching_peek(const struct matching *matching, uint64_t channel);
void matching_release(struct message *message);

struct meeting_place *matching_place(struct matching *matching, uint64_t id);
/* A member enters its `number`th collective there. Without a `strand`, it has left it too. */
struct collective *matching_enter(struct matching *matching, struct meeting_place *place,
                                  int64_t number, struct strand *strand, bool is_root);
void matching_leave(struct matching *matching, struct collective *collective);

/* Counts what is left as unmatched. */
void matching_finish(struct matching *matching);

#endif
