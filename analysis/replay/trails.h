/*
 * The critical path across processes. Each process keeps the chain of its own ranks' activities,
 * and a trail names, for every other, the chain there that led to the same moment.
 */
#ifndef MPYPROF_TRAILS_H
#define MPYPROF_TRAILS_H

#include "analysis/replay/critical_path.h"
#include "analysis/replay/post.h"

struct trail {
    struct trail *next, **link; /* among all of this process */
    int references;
    uint64_t chains[]; /* by member: an address there */
};

/* Zero-initialise all but the team. */
struct trails {
    const struct team *team;
    struct trail *all;
    struct map lent; /* chains of ours that others may name, each with a reference */
    size_t lent_after_sweep;
    bool out_of_memory;
};

static inline struct trail *trail_keep(struct trail *trail)
{
    if (trail)
        trail->references++;
    return trail;
}

void trail_free(struct trail *trail);

static inline void trail_release(struct trail *trail)
{
    if (trail && !--trail->references)
        trail_free(trail);
}

/* `chains` has a word for each member. Unpacking gives a reference to either. */
void trails_pack(struct trails *trails, struct chain *chain, const struct trail *trail,
                 uint64_t *chains);
struct trail *trails_unpack(struct trails *trails, const uint64_t *chains, struct chain **chain);

bool trails_want_sweep(const struct trails *trails);
/* Collective, with no letter under way. Lets go of the chains that nobody names any more. */
void trails_sweep(struct trails *trails, struct post *post);
void trails_free(struct trails *trails);

#endif
