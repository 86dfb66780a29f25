/*
 * This module gathers what must be known of one track's dropped operations for the kept ones to
 * match: how many messages each channel and how many collectives each communicator had, and the
 * ends of requests whose beginnings were kept. spool_format.h describes the records that say so.
 */
#pragma once

#include "common/array.h"
#include "common/map.h"
#include "format/spool_format.h"

/* Zero-initialise it. */
struct digest {
    ARRAY(struct spool_record) records;
    struct map places;        /* of the counts among the records: index + 1 */
    struct map open_requests; /* that kept operations began */
    bool folds_tags;
    bool out_of_memory;
};

/*
 * Notes that an operation of a call of `node` was dropped so many times. It returns false if the
 * operation is of no account.
 */
bool digest_add(struct digest *digest, const struct spool_record *operation, uint32_t node,
                int64_t times);
void digest_note_kept(struct digest *digest, const struct spool_record *operation);
/* This is called once the digest's records have been written. */
void digest_clear(struct digest *digest);
void digest_free(struct digest *digest);
