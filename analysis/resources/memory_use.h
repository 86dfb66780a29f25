/*
 * This module finds the lines that hold the ranks' memory. All its figures are estimates, and they
 * cover the whole run.
 */
#pragma once

#include "analysis/lines/own_code.h"

/*
 * The first figure is the growth of the resident memory that stood at its peak. The others are
 * allocations, which need MPYPROF_MEMORY.
 */
enum memory_figure { MEMORY_GROWN, MEMORY_AT_PEAK, MEMORY_AT_END, MEMORY_FIGURES };

struct memory_sums {
    int64_t bytes[MEMORY_FIGURES];
    int64_t growths;
    int64_t first_ns;
    int64_t last_ns;
};

struct memory_row {
    const struct function_profile *site;     /* may be NULL */
    const struct function_profile *function; /* may be NULL */
    struct memory_sums most;                 /* on the rank where it holds most */
    int64_t rank;
    int64_t sum_bytes;           /* over the ranks, of what it holds */
    struct memory_sums *by_rank; /* by position in the profile's ranks, if they were asked for */

    struct memory_sums present; /* of the rank that is being added */
};

struct memory_use {
    bool is_sampled;
    ARRAY(struct memory_row) lines; /* the largest first */
    int64_t ranks;                  /* how many ranks were looked at */
    /* This rank has the highest peak, with its children. It is NULL if no peak is known. */
    const struct rank_profile *largest;
    int64_t median_bytes; /* of the other ranks' peaks, or TRACE_UNKNOWN */
    /*
     * These describe the node of `largest`, or are TRACE_UNKNOWN: its limit, what its ranks held
     * when last seen, and their number.
     */
    int64_t limit_bytes;
    int64_t node_bytes;
    int64_t node_ranks;
};

/* Without `of_all`, only some ranks of a wide job are looked at. Free `use` either way. */
bool memory_use_find(struct memory_use *use, const struct profile *profile, bool of_all,
                     bool with_each_rank);
void memory_use_free(struct memory_use *use);

/* Returns what the rank held when it was last seen, with its children where those are known. */
int64_t memory_use_resident_bytes(const struct profile *profile, int64_t rank);
/* Returns what a rank held at one row of its table `memory`, counted in the same way. */
int64_t memory_use_curve_bytes(const struct rows *curve, size_t row);

/* Returns the best estimate of what a line holds at the peak. */
static inline int64_t memory_sums_held(const struct memory_use *use, const struct memory_sums *sums)
{
    return sums->bytes[use->is_sampled ? MEMORY_AT_PEAK : MEMORY_GROWN];
}
