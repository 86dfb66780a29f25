/*
 * This header gathers all that the candidates may look at, and says which losses are large enough
 * for their attention.
 */
#pragma once

#include "analysis/findings/kinds.h"
#include "analysis/lines/user_lines.h"
#include "analysis/phases/phases.h"
#include "analysis/waits/waits.h"

struct evidence {
    const struct profile *profile;
    const struct waits *waits; /* need not have been analysed */
    const struct roles *roles;
    const struct phases *phases;
    struct user_lines *lines;
    const struct training *training;
    const struct gpu *gpu;
    const struct file_use *files;
    const struct memory_use *memory;
    const struct pools *pools;
    const struct python_threads *python_threads;
    const struct thread_use *threads;
    const struct cores *cores;
    const struct slowdown *slowdown;

    /* Several candidates need these measurements, which findings_make takes from the rest. */
    const struct undisturbed *undisturbed;
    const struct master *master;
    const struct excesses *excesses;
};

/* Returns whether a loss could be worth showing, were it in the main loop. */
bool evidence_may_matter(const struct evidence *evidence, double loss_s);
/*
 * Returns whether a loss is worth showing. A loss in the main loop is judged against the loop, and
 * any other loss against the run.
 */
bool evidence_matters(const struct evidence *evidence, double loss_s, enum phase phase);

/*
 * Returns the phase that holds a line's time or, without samples of the line, a function's. Returns
 * PHASE_WHOLE_RUN if no one phase is known to hold it, or if the line runs in only a small part of
 * the loop. The function may be NULL.
 */
enum phase evidence_phase_of(const struct evidence *evidence, const struct user_line *line,
                             const struct function_profile *function);
