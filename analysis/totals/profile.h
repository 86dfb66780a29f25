/*
 * This module adds up the figures of a run, over all of its ranks or some. An unknown figure is
 * NaN, or TRACE_UNKNOWN.
 */
#pragma once

#include "analysis/totals/function_profile.h"
#include "analysis/totals/rank_sample.h"
#include "analysis/trace/inlines.h"

struct counter_profile {
    char name[TRACE_MAX_TEXT_BYTES / 8];
    enum counter_role role;
    int64_t *totals; /* by position in `ranks` */
};

enum flops_source { FLOPS_UNKNOWN, FLOPS_FROM_HARDWARE, FLOPS_FROM_MODEL, FLOPS_FROM_EMULATOR };

struct profile {
    struct trace *trace;
    struct region *region;    /* the region that all figures are limited to, or NULL */
    struct trace_facts facts; /* with the runtime and efficiencies of the chosen ranks */
    rank_profiles ranks;
    int64_t ranks_present;
    const struct rank_profile *slowest; /* has the most useful time; NULL if that is unknown */
    const struct rank_profile *longest; /* its span is the runtime; NULL if no rank has one */
    double useful_mean_s;
    bool is_often_off_core; /* some rank's blocked and descheduled time is worth showing */
    bool uses_mpi;          /* for its communication */
    bool uses_torch;        /* for its communication; also stands for NCCL */
    bool uses_gpu;
    bool has_much_io; /* on some rank */
    bool has_estimated_calls;
    bool has_estimated_kernels;
    int64_t shortfalls;
    int64_t restarts; /* of an elastic job, before this attempt */

    struct function_profile *functions;      /* by id */
    ARRAY(struct function_profile *) ranked; /* those that were called, by most exclusive time */

    ARRAY(struct counter_profile) counters;
    const char *flops_note;         /* why some rank has no count of all its operations, or NULL */
    enum flops_source flops_source; /* of all but kernels, whose counts are always the model's */
    double model_coverage;          /* counted kernels' share of the useful time, or NaN */

    struct inlines inlines;
    struct rows rank_rows;
    struct rows function_rows;
};

struct profile_scope {
    const char *rank_list; /* NULL for all ranks */
    const char *region;    /* NULL for the whole run */
    bool with_each_rank;
};

/*
 * Computes all figures but counters and FLOPs, which flops.h adds. On failure the trace says why.
 * Free the profile either way.
 */
bool profile_compute(struct profile *profile, struct trace *trace, struct profile_scope scope);
void profile_free(struct profile *profile);

/*
 * Computes the runtime and the efficiencies again from the ranks' times, after those times have
 * changed.
 */
bool profile_sum_ranks(struct profile *profile);

enum { PROFILE_MOST_SUSPECTS = 34 };

/*
 * Lists the ranks that stand for themselves in a sample: the slowest, the slowest in each of the
 * longest functions that is unbalanced, and the longest. A rank may be listed again. Returns the
 * count.
 */
size_t profile_list_suspects(const struct profile *profile,
                             const struct rank_profile *suspects[PROFILE_MOST_SUSPECTS]);
/*
 * Chooses a sample of the ranks that `admits` accepts, or of all ranks if it is NULL. On failure
 * the trace says why. Free the items either way.
 */
bool profile_choose_ranks(rank_sample *sample, const struct profile *profile, size_t most_ranks,
                          bool (*admits)(const struct rank_profile *rank));

/* Sets a function's imbalance from its mean and maximum. */
void function_rate_imbalance(struct function_profile *function, double ranks);

/* Finds the time from the first start of a chosen rank to the last end of one. */
void profile_extent(const struct profile *profile, int64_t *from_ns, int64_t *to_ns);

/* Reads a rank's rows of a table, within the profile's region if it has one. Nodes are checked. */
bool profile_read(const struct profile *profile, enum table_id table, int64_t rank,
                  struct rows *rows);
/*
 * Returns whether a rank is in the sample of 64, which serves the analyses that read much of each
 * rank.
 */
static inline bool profile_samples_rank(const struct profile *profile, size_t position)
{
    return profile->ranks.items[position].weight > 0;
}

/* Returns the main thread's row among a rank's threads, or -1. */
int64_t profile_main_thread(const struct profile *profile, int64_t rank);
/*
 * Returns the thread that started the job. That is the main thread, unless another thread started
 * the job and left the work to it.
 */
int64_t profile_starting_thread(const struct profile *profile, int64_t rank);
