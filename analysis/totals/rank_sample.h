/*
 * This module chooses the few ranks that stand for a wide job, each with the number of ranks that
 * it stands for. Whatever cannot afford to read every rank chooses its ranks here, and says only
 * how many.
 */
#pragma once

#include "analysis/totals/rank_profile.h"

struct sampled_rank {
    const struct rank_profile *rank;
    double weight;
};

typedef ARRAY(struct sampled_rank) rank_sample;

struct rank_request {
    size_t most_ranks;
    /*
     * The suspects are unusual, so each stands for itself alone. An entry may be NULL, or a repeat.
     */
    const struct rank_profile *const *suspects;
    size_t suspect_count;
    /* This tells which ranks may be chosen; NULL admits all that are not missing. */
    bool (*admits)(const struct rank_profile *rank);
};

/*
 * The suspects come first, and take at most half of the places if not all ranks fit. The rest of
 * the ranks are cut into stretches, and one rank stands for each. The weights add up to the ranks
 * that are not missing. Returns false when out of memory. Free the sample's items either way.
 */
bool rank_sample_choose(rank_sample *sample, const rank_profiles *ranks,
                        struct rank_request request);
