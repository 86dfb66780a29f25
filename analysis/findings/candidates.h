/*
 * This header lists the candidates, which propose findings. A candidate is a function of the
 * evidence alone. It can add findings to the proposals, but it cannot read them, so no candidate
 * depends on another or on their order.
 */
#pragma once

#include "analysis/findings/evidence.h"
#include "analysis/findings/finding.h"

#define CANDIDATES(X) \
    X(propose_imbalances) \
    X(propose_turns) \
    X(propose_fewer_meetings) \
    X(propose_more_workers) \
    X(propose_pool_faults) \
    X(propose_pickling) \
    X(propose_fewer_messages) \
    X(propose_slow_polling) \
    X(propose_tiny_io) \
    X(propose_file_faults) \
    X(propose_repeated_reads) \
    X(propose_growing_steps) \
    X(propose_slowdown) \
    X(propose_garbage_collection) \
    X(propose_gil) \
    X(propose_page_faults) \
    X(propose_slow_imports) \
    X(propose_exposed_communication) \
    X(propose_data_loader) \
    X(propose_slow_steps) \
    X(propose_machine_faults) \
    X(propose_even_threads) \
    X(propose_more_threads) \
    X(propose_gpu_faults) \
    X(propose_memory_faults)

struct proposals;

/* On failure the trace says why. */
typedef bool candidate(struct proposals *proposals, const struct evidence *evidence);
#define X(name) candidate name;
CANDIDATES(X)
#undef X

/* Adds a finding, unless too little is at stake. */
void proposals_add(struct proposals *proposals, const struct finding *finding, double at_stake_s);

/* Sets the finding's call, and the line of the program's own from which `rank` makes it. */
static inline void finding_set_call(struct finding *finding, const struct evidence *evidence,
                                    const struct function_profile *call,
                                    const struct function_profile *site, int64_t rank)
{
    finding->call = call;
    finding->line = site;
    finding->wait_line = user_lines_of_call(evidence->lines, rank, call, site);
    if (finding_is_of_calls(finding))
        finding->cause_line = finding->wait_line;
}

/* Returns the cure that takes the finding's saving out of a line. `site` may be NULL. */
static inline struct cure cure_shortening_line(const struct function_profile *site, int64_t rank)
{
    return (struct cure){
        .kind = site ? CURE_SHORTEN : CURE_NOT_REPLAYED, .site = site, .rank = rank};
}

/*
 * Returns the line of the program's own behind a row of files, on the rank that spends longest
 * there.
 */
static inline struct user_line line_of_file_row(const struct evidence *evidence,
                                                const struct file_row *row)
{
    return (struct user_line){.site = user_lines_has(evidence->lines, row->site) ? row->site : NULL,
                              .function = row->function,
                              .rank = row->slowest_rank};
}
