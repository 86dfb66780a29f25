/* The state of a replay in one process, shared by the files that set it up and play it. */
#ifndef MPYPROF_STAGE_H
#define MPYPROF_STAGE_H

#include "analysis/replay/channels.h"
#include "analysis/replay/collectives.h"
#include "analysis/replay/replay.h"

#define ENDED_NS INT64_MAX

/* One of a rank's communicators. */
struct membership {
    struct meeting_place *place; /* NULL if it cannot be told which one it is */
    int64_t collectives;         /* entered so far */
    int64_t met_ns;              /* when the last one that it waited for there arrived */
};

/* What a call, or a request, depends on. */
struct link {
    enum wait_kind kind;
    int32_t peer;   /* the one rank that it waits for, or -1 */
    bool must_come; /* the call cannot have ended before the other side arrived */
    bool meets_all; /* every member takes part in what it gets */
    struct message *message;
    struct collective *collective;
    struct membership *membership;
    uint64_t probed; /* the channel, for a probe that takes no message */
    union {
        struct link *also;           /* of a request: the other half of an exchange */
        const struct arrival *other; /* of a call that is being left */
    };
};

struct player {
    struct strand strand;
    bool inside; /* its call has been entered */
    int64_t due_ns;
    ARRAY(struct link) links;       /* of the call under way */
    int64_t spin_start_ns, spin_ns; /* of the polls that have just found nothing */
    int64_t round_useful_ns;
    int64_t bytes, messages, last_bytes; /* of the call under way, and of the one before */
    int32_t last_site;
    bool receives_probed;
};

struct cast_rank {
    struct turn turn;      /* its time is its frontier: it enters no further call before that */
    struct turn *sleepers; /* until it moves on */
    int member;            /* of the team, that plays it */
    bool is_ordered;       /* its messages can be matched */
    bool is_chosen, ends_early;

    /* Of this process's own. */
    bool has_moved;                 /* since the others were told */
    bool awaits_sure;               /* asleep for something that must come */
    ARRAY(struct player *) players; /* the next due first, and those that have ended last */
    ARRAY(struct membership) memberships;
    int64_t shift_ns;
    int64_t in_step_ns;  /* when it last met all ranks */
    struct map met;      /* by rank: when that arrived, the last time this one waited for it */
    struct map requests; /* struct link *, by number */
};

struct stage {
    struct replay *replay;
    const struct profile *profile;
    const struct replay_observer *observer;
    struct cast_rank *ranks, *first_own, *end_own;
    int64_t rank_count;
    int64_t tolerance_ns; /* how far apart the clocks may be */
    struct post post;
    struct trails trails;
    struct schedule schedule;
    struct channels channels;
    struct collectives collectives;
    struct map sums_by_path, rounds_by_function; /* index + 1 */
    struct arrival ending;                       /* the last into MPI_Finalize */
    bool out_of_memory;
};

static inline const struct path *stage_path(const struct stage *stage, const struct player *player)
{
    return &stage->replay->paths.list.items[player->strand.call.node];
}

/* When the rank was last known to be in step with the other side of a link. */
static inline int64_t stage_in_step_ns(const struct cast_rank *rank,
                                       const struct membership *membership, int64_t peer)
{
    int64_t here_ns =
        membership ? membership->met_ns : (int64_t)map_get(&rank->met, (uint64_t)peer);
    return here_ns > rank->in_step_ns ? here_ns : rank->in_step_ns;
}

static inline void stage_release_link(struct stage *stage, const struct link *link)
{
    message_release(link->message);
    if (link->collective)
        collectives_leave(&stage->collectives, link->collective);
}

/* cast.c. Opening is not collective; close it either way. */
bool cast_open(struct stage *stage);
void cast_end_rank(struct stage *stage, struct cast_rank *rank);
void cast_close(struct stage *stage);

/* tally.c. Both are collective: the first before the cast is closed, and the second after. */
void tally_share(struct stage *stage);
void tally_count(struct stage *stage);

/* entering.c */
void calls_enter(struct stage *stage, struct player *player);
void calls_hear_offer(struct stage *stage, const struct letter *letter);
void calls_drop_requests(struct stage *stage, struct cast_rank *rank);

/*
 * leaving.c. No other rank enters a further call before `horizon_ns`. Where it is too early to tell
 * whom the call waited for, nothing is done, unless it `gives_up`; it returns the list to sleep on.
 */
struct turn **calls_leave(struct stage *stage, struct player *player, int64_t horizon_ns,
                          bool gives_up);

#endif
