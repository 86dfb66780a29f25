/*
 * This module replays the run with the findings' cures. The cures are known only after the replay
 * that finds the waits, so they take further replays. These replays cover the same part of a large
 * trace as the first replay, unless the first covered all of a huge trace. The larger the part is,
 * the fewer replays are made. The default summary of a huge trace makes none, and its findings keep
 * the sums that their candidates gave.
 *
 * A failure to read is left in the trace.
 */
#pragma once

#include "analysis/findings/evidence.h"
#include "analysis/findings/finding.h"

struct cures {
    const struct evidence *evidence;
    int64_t replays_left;
    int64_t most_events; /* that each replay may read */
};

struct cures cures_open(const struct evidence *evidence);

/* Replaces the savings of each finding whose cure can be replayed. */
void cures_score(struct cures *cures, struct finding *findings, size_t count);

/*
 * Returns the share of its saving that a finding keeps once others are cured. Returns 1 if the
 * share is unknown.
 */
double cures_share_left(struct cures *cures, const struct finding *finding,
                        const struct finding *cured, size_t cured_count);
