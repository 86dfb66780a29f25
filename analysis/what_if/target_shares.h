/*
 * This module finds how much of each call path's time on one rank belongs to a change's target.
 *
 * The timeline does not say when a brief call or a line ran. So those are taken to be spread evenly
 * over the time of their host, which is the nearest caller whose calls are long. A line is spread
 * only over the part of the run in which it was sampled.
 */
#pragma once

#include "analysis/timeline/nesting.h"
#include "analysis/what_if/calling_lines.h"
#include "analysis/what_if/path_pool.h"

/*
 * This is the time that one rank's main thread spends in the change's target, with any
 * communication.
 */
struct target_time {
    double work_s;
    double communication_s;
    double elsewhere_s; /* on other threads than the main one */
};

/* This describes a node. A node that is its own host stands for its brief callees too. */
struct node_share {
    int64_t host;
    const struct function_profile *own_site; /* the program's line that made the call, if known */
    bool communicates;
    bool holds_communication; /* it or one of its callees communicates */
    bool is_on_main_thread;
    bool is_folded;      /* a library's call without a path, whose time counts for its caller too */
    double exclusive_ns; /* with that of its folded callees */
    double own_ns;       /* of a host: with its brief callees */
    struct sampled_time sampled;
    double host_samples; /* how many samples make up `sampled.host_s` */
    double tree_samples; /* how many make up `sampled.tree_s` */
    uint64_t identity;   /* equal for the same path on any rank */
    size_t place;        /* in the pool, or 0 */
    bool is_like_others; /* it takes about as long as it does on the pool's ranks */
};

/* This says what a node has to do with the change that was looked at last. */
struct node_target {
    double share;   /* a share of a host's time; 0 for any other node */
    bool is_placed; /* the share holds only while the line ran, and is 0 before and after that */
    double work_ns; /* of a host on the main thread: its time in the target, if that is work */

    /* The rest holds steps on the way to those results. */
    double called_share; /* a share of the node's calls, which the target is or makes */
    double called_ns;    /* of a host: the time of such calls */
    double line_share;   /* a share of the node's time, in which the target is the innermost line */
    double line_share_while; /* the same share, but only while the line ran */
    struct sampled_time on_line;
    struct sampled_time outside; /* before and after the line ran */
};

struct target_shares {
    const struct profile *profile;
    const struct own_code *own;
    const struct rows *nodes;
    const struct path_pool *pool; /* may be NULL */
    struct line_samples samples;
    struct calling_lines calling_lines;
    bool has_calling_lines;
    struct node_share *by_node;
    struct node_target *targets; /* by node */
    struct interval when;        /* when the target line ran, by the trace's own clock */
};

/*
 * Set the first four fields of `rank` before, and close it either way. On failure the trace says
 * why.
 */
bool target_shares_open(struct target_shares *rank, int64_t number, bool with_samples);
/*
 * Sets `targets` for a change that has a target. `number` is that change's number in the pool, if
 * there is one. Returns zeros on failure.
 */
struct target_time target_shares_find(struct target_shares *rank, const struct change *change,
                                      int number);
/*
 * Adds a rank to a pool. The rank must have been opened with no pool. Returns false when out of
 * memory.
 */
bool target_shares_add_to_pool(struct target_shares *rank, const struct changes *changes,
                               struct path_pool *pool);
void target_shares_close(struct target_shares *rank);

/* Returns whether the ranks' shares of this change depend on each other's. */
static inline bool target_shares_need_pool(const struct change *change)
{
    return change->line > 0 || change->kind == CHANGE_BALANCE;
}
