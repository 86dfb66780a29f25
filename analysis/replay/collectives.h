/*
 * This module matches the calls that make up a collective, by their order on its communicator. Each
 * process that replays a member keeps its own copy of the collective, and tells the others who has
 * entered.
 */
#pragma once

#include "analysis/replay/mailbox.h"
#include "analysis/replay/results.h"
#include "analysis/replay/schedule.h"

/* This is a communicator, window or file. */
struct communicator {
    uint64_t id;
    int64_t members;
    int64_t recorded;
    int64_t absent;             /* members that will enter no more collectives */
    ARRAY(int) other_processes; /* the other processes that replay members */
    bool counted_elsewhere;     /* the first of its processes counts its collectives */
    struct map open;            /* collectives, by number */
};

struct collective {
    struct communicator *comm;
    int64_t number;
    int64_t entered; /* members, including those that were not recorded */
    int64_t inside;  /* this process's members that have yet to leave */
    int64_t unsent;  /* entries here of which other processes have not been told */
    bool has_gaps;
    bool latest_is_unsent;
    int64_t ideal_ns; /* when the last member would enter on an instant network */
    struct task *wait_queue;
    ARRAY(struct arrival) all; /* the members that entered as ENTRY_LISTED */
    size_t in_order;           /* how many of them are known to be sorted */

    /* These come last, since they are too large to be zeroed for each collective. */
    struct scenario_times changed; /* when the last member would enter in each scenario */
    struct arrival root;
    struct arrival latest;
};

/* Zero-initialise all but the first three fields. */
struct collectives {
    struct mailbox *mailbox;
    struct schedule *schedule;
    struct replay_counts *counts;
    struct map communicators; /* by id */
    ARRAY(struct collective *) unsent;
    int64_t open;
    bool out_of_memory;
};

enum entry_kind {
    ENTRY_PLAIN, /* the arrival is kept only while it is the latest */
    ENTRY_ROOT,
    ENTRY_LISTED, /* all arrivals are kept, since a member may leave before all have entered */
};

/* Adds one of this process's ranks to a communicator. Returns NULL when out of memory. */
struct communicator *collectives_join(struct collectives *collectives, uint64_t id, int64_t size);
/*
 * This is collective, and comes once all ranks have joined. It finds which processes have members
 * of which communicator.
 */
void collectives_share_communicators(struct collectives *collectives);

/*
 * A member enters its `number`th collective. This takes over the arrival. Returns NULL when out of
 * memory.
 */
struct collective *collectives_enter(struct collectives *collectives, struct communicator *comm,
                                     int64_t number, const struct arrival *arrival,
                                     enum entry_kind entry);
void collectives_leave(struct collectives *collectives, struct collective *collective);
/* A member took part in a collective without recording it. */
void collectives_skip(struct collectives *collectives, struct communicator *comm, int64_t number);
/* A member's timeline has ended, so it enters no collective from `number` on. */
void collectives_quit(struct collectives *collectives, struct communicator *comm, int64_t number);

/*
 * Returns the last listed arrival before `ns`, or NULL. The arrival's other clocks are the latest
 * of all arrivals up to it.
 */
const struct arrival *collective_last_before(struct collective *collective, int64_t ns);

/* Sends the unsent entries. */
void collectives_flush(struct collectives *collectives);
/* Reads a PACKET_ENTRIES or a PACKET_ABSENCE. */
void collectives_receive(struct collectives *collectives, const struct packet *packet);
/* Counts what is left as unmatched, and frees it. */
void collectives_finish(struct collectives *collectives);
