/* The state of a replay, shared by replay.c, which orders the calls, and calls.c, which plays them.
 */
#ifndef MPYPROF_STAGE_H
#define MPYPROF_STAGE_H

#include "analysis/replay/replay.h"

/* A latecomer may leave a call before those who waited for it, so the time before is kept too. */
struct meetings {
    int64_t last_ns, before_ns;
};

/* One of a rank's communicators. */
struct membership {
    uint64_t id;
    struct meeting_place *place; /* NULL if it cannot be told which one it is */
    int64_t collectives;         /* entered so far */
    struct meetings left;
};

struct cast_rank {
    ARRAY(struct membership) memberships;
    int64_t shift_ns;
    struct meetings in_step; /* when it left collectives of all ranks */
    int strands;             /* that have not ended */
    struct map requests;     /* struct link *, by number */
    bool ends_early;
    bool is_ordered; /* its messages can be matched */
};

/* What a call, or a request, depends on. */
struct link {
    enum wait_kind kind;
    struct message *message;
    struct collective *collective;
    struct membership *membership;
    uint64_t probed;   /* the channel, for a probe that takes no message */
    bool needs_all;    /* no member can leave before all have entered */
    struct link *also; /* the other half of an exchange */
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

struct stage {
    struct replay *replay;
    const struct profile *profile;
    const struct replay_observer *observer;
    struct cast_rank *ranks;
    int64_t rank_count, tolerance_ns;
    struct map sums_by_path; /* index + 1 */
    /* By pair of ranks, the times of `struct meetings`, + 1. */
    struct map last_met, met_before;
    struct chain *critical;
    bool out_of_memory;
};

void calls_enter(struct stage *stage, struct player *player);
/* False, with nothing done, if its cause has yet to come and the clocks could be that far apart. */
bool calls_leave(struct stage *stage, struct player *player, int64_t now_ns);
void calls_drop_requests(struct stage *stage, struct cast_rank *rank);

#endif
