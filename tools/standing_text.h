/* Where the ranks stand, in the same words for a running job and for a recovered one. */
#ifndef MPYPROF_STANDING_TEXT_H
#define MPYPROF_STANDING_TEXT_H

#include "analysis/whereabouts.h"

struct standing_limits {
    size_t groups, frames, ranks_in_group;
};

/* Who waits for whom, then the stacks, with ranks that have the same one together. */
void standing_print(const struct standing *standing, const struct profile *profile,
                    struct standing_limits limits);

#endif
