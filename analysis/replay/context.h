/* This header defines the state of a replay in one process. */
#pragma once

#include "analysis/replay/channels.h"
#include "analysis/replay/collectives.h"
#include "analysis/replay/cursor.h"
#include "analysis/replay/free_list.h"
#include "analysis/replay/inference.h"

#define ENDED_NS INT64_MAX

/* A membership is one of a rank's communicators. */
struct membership {
    struct communicator *comm; /* NULL if its id is unknown */
    int64_t collectives;       /* entered so far */
    int64_t first_skipped;     /* while a stretch is skipped: `collectives` before the stretch */
    int64_t synced_ns;         /* when the rank last synchronised on it */
    bool is_inter;
};

/* A dependency is a message or a collective that a call or a request may wait for. */
struct dependency {
    enum wait_kind kind;
    int32_t peer;     /* the one rank that it waits for, or -1 */
    bool is_required; /* the call cannot have ended before the other side arrived */
    bool syncs_all;   /* its result depends on every member of the communicator */
    struct message *message;
    struct collective *collective;
    struct membership *membership;
    uint64_t probed; /* the channel, for a probe that takes no message */
    union {
        struct dependency *also;     /* in a request that both sends and receives: the other half */
        const struct arrival *other; /* while its call is being left: whom it waited for */
    };
};

/*
 * This is what scenario_polls.h keeps of one thread. Its times are on a clock that runs only during
 * work.
 */
struct scenario_polls {
    bool is_in_loop; /* its last call was a poll that found nothing */
    bool owes;       /* it owes work in some scenario */
    bool has_probed; /* it has yet to receive a message that it probed and did not wait for */
    int32_t probed_peer;
    int32_t last_path;
    int64_t first_ns;   /* when the loop began */
    int64_t settled_ns; /* when owed work was last settled in the loop */
    struct scenario_times at_first;
    struct scenario_times at_settling;
    double owed_ns[SCENARIOS]; /* work that it has put off; negative if it has worked ahead */
};

/* A location is one thread of a rank. */
struct location {
    struct cursor cursor;
    struct replay_rank *rank;
    bool inside;                           /* its call has been entered */
    int64_t due_ns;                        /* when it enters its call, or leaves it */
    ARRAY(struct dependency) dependencies; /* of the call under way */
    int64_t spin_start_ns;                 /* of the polls that have just found nothing */
    int64_t spin_ns;                       /* of the same polls */
    int32_t spin_path;
    int64_t round_useful_ns; /* its useful time when the present round began */
    int64_t bytes;           /* of the call under way */
    int64_t messages;        /* of the call under way */
    bool is_collective;
    bool was_small;             /* of its last collective */
    bool is_in_pieces;          /* of its last collective */
    int64_t left_collective_ns; /* when its last call ended, if that was a collective; or 0 */
    uint64_t partitioned_round; /* names the request and its start, for the next operation; or 0 */
    int64_t in_calls_ns;        /* this and the next are for fidelity.h */
    int64_t unexplained_ns;
    const struct growth_shares *work_in_waits; /* see factors_of_waits */
    struct scenario_polls scenario_polls;
};

struct replay_rank {
    /*
     * The task must come first. Its time is the rank's frontier, before which the rank enters no
     * more calls.
     */
    struct task task;
    struct task *wait_queue; /* ranks that sleep until it moves on */
    bool is_ordered;         /* its messages can be matched */
    bool is_chosen;
    bool ends_early;

    /* The rest is used only for this process's ranks. */
    bool has_moved;                     /* since its frontier was last sent */
    bool awaits_required;               /* it sleeps for a dependency that `is_required` */
    ARRAY(struct location *) locations; /* by when they are due */
    ARRAY(struct membership) memberships;
    int64_t shift_ns;
    int64_t synced_ns;            /* when it last synchronised with all ranks */
    struct map synced_ns_by_peer; /* when it last stopped waiting for each peer */
    struct map starts;            /* how often each persistent collective has started */
    bool cancels;
    bool is_inferred;
    struct map inferred; /* struct inferred_receive * */
    struct map requests; /* struct dependency *, by number */
};

/* This says how one scenario of a what-if replay treats all communication. */
struct scenario_network {
    double latency_ns;
    bool is_ideal;
    bool has_no_turns;
};

struct replay_context {
    struct replay *replay;
    const struct profile *profile;
    const struct replay_observer *observer;
    struct mailbox mailbox;
    struct partition partition;
    struct replay_rank *ranks;
    struct replay_rank *first_own;
    struct replay_rank *end_own;
    int64_t rank_count;
    int64_t tolerance_ns; /* how far apart the clocks may be */
    int64_t tag_modulus;  /* by which messages are matched, or 0 */
    struct scenario_network networks[SCENARIOS];
    bool changes_network; /* in any scenario */
    struct inference inference;
    struct schedule schedule;
    struct channels channels;
    struct collectives collectives;
    struct map rounds_by_function;      /* struct rounds * */
    struct arrival final_arrival;       /* the last into MPI_Finalize */
    ARRAY(struct posting) skipped;      /* messages of the stretch that is being skipped */
    struct map skipped_places;          /* maps a channel and side to its index + 1 in `skipped` */
    struct free_list free_dependencies; /* of requests that have ended */
    bool out_of_memory;
};

/* The caller sets the first four fields. This is not collective. Close the context either way. */
bool context_open(struct replay_context *context);
/* Call this once a rank's timeline has ended. */
void context_end_rank(struct replay_context *context, struct replay_rank *rank);
void context_close(struct replay_context *context);

/* Returns false if the peer's timeline has ended and has left nothing in the channel. */
static inline bool context_can_match(const struct replay_context *context, uint64_t channel,
                                     int64_t peer)
{
    return context->ranks[peer].task.due_ns != ENDED_NS ||
           map_get(&context->channels.open, channel);
}

static inline const struct path *location_path(const struct location *location)
{
    return &location->cursor.paths->list.items[location->cursor.call.node];
}

/* Sums for a path outside the profile's region are discarded. */
static inline struct call_sums *context_sums(struct replay_context *context, int64_t path)
{
    static _Thread_local struct call_sums discarded;
    if (!context->replay->paths.list.items[path].in_scope)
        return &discarded;
    struct call_sums *sums = map_find_or_make(&context->replay->sums, (uint64_t)path, sizeof *sums);
    context->out_of_memory |= !sums;
    if (!sums)
        return &discarded;
    return sums;
}

/*
 * Returns when the rank last synchronised with a communicator or, if `membership` is NULL, with a
 * peer.
 */
static inline int64_t rank_synced_ns(const struct replay_rank *rank,
                                     const struct membership *membership, int64_t peer)
{
    int64_t here_ns;
    if (membership)
        here_ns = membership->synced_ns;
    else
        here_ns = (int64_t)map_get(&rank->synced_ns_by_peer, (uint64_t)peer);
    return MAX(here_ns, rank->synced_ns);
}

static inline void dependency_release(struct replay_context *context,
                                      const struct dependency *dependency)
{
    message_release(dependency->message);
    if (dependency->collective)
        collectives_leave(&context->collectives, dependency->collective);
}

static inline struct moment arrival_moment(const struct arrival *arrival)
{
    return (struct moment){arrival->rank, arrival->thread, arrival->ns - arrival->shift_ns};
}
