/*
 * This module chooses the records that a full timeline keeps. A track keeps a stretch of `quota`
 * records from its start and from each anchor on, so a stretch lasts the longer, the slower the
 * program is. Between stretches it keeps only rare calls: those that end `rare_ticks` or more after
 * the last call on their path. Every long call is one, and so are the first calls after a stall. A
 * hole record stands for each run of dropped calls (spool_format.h).
 *
 * Thinned records can be thinned again with fewer anchors, a smaller quota or a longer
 * `rare_ticks`. Callers serialise these functions.
 */
#pragma once

#include "common/array.h"
#include "lib/spool/anchors.h"

enum { THINNING_OCTAVES = 64 };

/* Zero-initialise it, and set the first four fields. */
struct thinning {
    struct anchors anchors;
    int64_t quota;
    int64_t rare_ticks;
    bool folds_tags;

    ARRAY(struct spool_record) output; /* the caller empties it */
    bool out_of_memory;
    /* What the output has held since the last restart, beside the stretches. */
    int64_t rare_records[THINNING_OCTAVES]; /* by the logarithm of how rare a call is */
    size_t largest_digest;

    ARRAY(struct thinned_track *) tracks; /* by number */
    ARRAY(int64_t) last_end_ticks;        /* by node */
    int64_t pauses[SPOOL_BUFFER_RECORDS]; /* of the records in hand; see mark_rare_calls */
};

/* Adds what is kept of a track's next records, at most a buffer of them, to the output. */
void thinning_add(struct thinning *thinning, uint32_t track, const struct spool_record *records,
                  size_t count, bool are_thinned);
/* Completes the track's output, so that unthinned records can follow it. */
void thinning_flush(struct thinning *thinning, uint32_t track);
/* Prepares for the tracks' records to come again from their beginnings. */
void thinning_restart(struct thinning *thinning);
