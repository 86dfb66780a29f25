/*
 * Brings together the members' parts in a collective, by their order on its communicator. Each
 * process that has a member keeps its own copy, and tells the others who has entered.
 */
#ifndef MPYPROF_COLLECTIVES_H
#define MPYPROF_COLLECTIVES_H

#include "analysis/replay/arrival.h"
#include "analysis/replay/schedule.h"

/* A communicator, window or file. */
struct meeting_place {
    uint64_t id;
    int64_t members, recorded;
    int64_t absent;     /* members that will enter no more collectives */
    ARRAY(int) sharers; /* the other processes that have members */
    bool counted_elsewhere;
    struct map open; /* by number */
};

struct collective {
    struct meeting_place *place;
    int64_t number;
    int64_t entered;        /* those that were not recorded too */
    int64_t inside, untold; /* of this process */
    bool has_gaps, latest_is_untold;
    struct arrival root, latest;
    int64_t ideal_ns; /* of the latest on an instant network */
    struct turn *sleepers;

    /* Where a member may leave before all have entered: all arrivals. */
    ARRAY(struct arrival) all;
    size_t in_order;
};

/* Zero-initialise all but the first three. */
struct collectives {
    struct post *post;
    struct trails *trails;
    struct schedule *schedule;
    struct map places; /* by id */
    ARRAY(struct collective *) untold;
    int64_t open, matched, unmatched;
    bool out_of_memory;
};

enum part { PART_PLAIN, PART_ROOT, PART_KEPT_APART };

/* Adds a member of this process. NULL when out of memory. */
struct meeting_place *collectives_join(struct collectives *collectives, uint64_t id, int64_t size);
/* Collective, once all have joined. */
void collectives_share_places(struct collectives *collectives);

/* A member enters its `number`th collective there. Takes over the arrival. May return NULL. */
struct collective *collectives_enter(struct collectives *collectives, struct meeting_place *place,
                                     int64_t number, const struct arrival *arrival, enum part part);
void collectives_leave(struct collectives *collectives, struct collective *collective);
/* It enters and leaves unrecorded; or it will enter none from this one on. */
void collectives_skip(struct collectives *collectives, struct meeting_place *place, int64_t number);
void collectives_quit(struct collectives *collectives, struct meeting_place *place, int64_t number);

/* Of those kept apart, the last arrival before a time, with the latest ideal time up to it. */
const struct arrival *collective_last_before(struct collective *collective, int64_t ns);

/* Writes the letters that are due; reads a LETTER_ENTRIES or a LETTER_QUIT. */
void collectives_tell(struct collectives *collectives);
void collectives_hear(struct collectives *collectives, const struct letter *letter);
/* Counts what is left as unmatched. */
void collectives_finish(struct collectives *collectives);

#endif
