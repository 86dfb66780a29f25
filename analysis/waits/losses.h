/* This module finds where the time went that parallel efficiency does not count as useful. */
#pragma once

#include "analysis/waits/waits.h"

enum loss_kind {
    LOSS_WAITING,
    LOSS_TRANSFER,
    LOSS_COMMUNICATION, /* waiting or transfer, where the replay could not tell them apart */
    LOSS_FILES,
    LOSS_SHORTER_RANKS,
    LOSS_KIND_COUNT
};

struct losses {
    struct loss {
        double share;                        /* a share of the ranks times the runtime */
        const struct function_profile *call; /* the call that has most of the loss, or NULL */
    } by_kind[LOSS_KIND_COUNT];
};

/* The waits need not have been analysed. */
struct losses losses_find(const struct profile *profile, const struct waits *waits);
