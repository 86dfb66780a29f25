/*
 * This module holds one rank's figures, and the one division of its time. The efficiencies, the
 * bars and the losses are sums over these divisions, and the ledger's rows share each part out
 * among lines and phases. A division needs only the rank's own row, so it is made for every rank of
 * the widest job. An unknown figure is NaN, or TRACE_UNKNOWN.
 */
#pragma once

#include "analysis/trace/region.h"
#include "common/array.h"

struct rank_profile {
    int64_t rank;
    enum rank_state state;
    const char *host;
    const char *cpus;
    int64_t peak_memory_bytes;
    int64_t timeline_events;
    int64_t dropped_events;
    int64_t shortfalls;
    int64_t peak_with_children_bytes; /* may be TRACE_UNKNOWN */
    int64_t samples;
    int64_t samples_cut;
    double weight; /* how many ranks it stands for in the profile's sample; 0 if it is not in it */

    double wall_s; /* the rank's part of the runtime, which is `useful_s` plus `comm_s` */
    double useful_s;
    double comm_s;
    double paused_s;
    double mpi_s;                  /* the part of `comm_s` that is MPI's */
    double between_polls_s;        /* the part of `comm_s` that lies outside calls */
    double asleep_between_polls_s; /* a part of `between_polls_s` */
    double device_wait_s;          /* a part of the useful time */
    double io_s;                   /* a part of the useful time */
    /* These parts of the useful time may overlap `device_wait_s` and `io_s`. */
    double blocked_s;
    double descheduled_s;
    double all_descheduled_s; /* within MPI too */
    double hidden_s;          /* in which torch.distributed's collectives ran beside the program */

    double overhead_s;
    double writing_s; /* an estimate for the trace, which `overhead_s` and `lifetime_s` leave out */
    bool has_whole_timeline;
    bool is_thinned;   /* its timeline has holes, but reaches its end */
    double import_s;   /* on the main thread, outside MPI, before MPI_Init too */
    double lifetime_s; /* from the start of recording to its end */
    int64_t flops;
    int64_t flops_double;
    int64_t flops_single;
    int64_t peak_flops_per_s;
    int64_t peak_bytes_per_s;
    int64_t blas_threads;
};

typedef ARRAY(struct rank_profile) rank_profiles;

/*
 * Reads one row of the table of ranks. With a region, it first rewrites the row as if the rank's
 * span had been that region. On failure the trace says why.
 */
bool rank_profile_read(struct rank_profile *rank, struct trace *trace, struct rows *rank_rows,
                       int64_t number, struct region *region);

/* Moves waiting between polls from the useful time to communication. */
void rank_profile_wait_between_polls(struct rank_profile *rank, double waiting_s, double asleep_s);

/* Returns the rank's peak memory, with its children's where that is known. */
static inline int64_t rank_peak_bytes(const struct rank_profile *rank)
{
    if (rank->peak_with_children_bytes >= 0)
        return rank->peak_with_children_bytes;
    return rank->peak_memory_bytes;
}
