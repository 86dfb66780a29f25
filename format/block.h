/*
 * This module packs and unpacks the blocks of the events file. A block is a full buffer of records,
 * packed to about a quarter of its size. Packing is less work than it is for the kernel to find
 * pages for the other three quarters.
 *
 * A record is three words. A packed record has these parts:
 *   - a byte of lengths;
 *   - the low bytes of the first word;
 *   - the low bytes of the second word's difference from the second word of the last record
 *     of its class (call or operation);
 *   - the third word: nothing if that last record had it too, a byte if it has been seen
 *     before, and else 4 bytes or all 8.
 *
 * A thinned file begins with an empty block whose `first_record` counts how often the file has been
 * written anew. Its other blocks hold any number of records, up to a buffer. Their `first_record`
 * is how many of the track's records the file stands for so far, or 0 if the next block will say.
 */
#pragma once

#include "format/spool_format.h"

#include <stdbool.h>

#define BLOCK_THINNED UINT32_C(0x80000000) /* in `track` */
#define BLOCK_OF_GENERATION UINT32_MAX     /* in place of a track */

struct block_header {
    uint32_t track;
    uint32_t size_bytes; /* of what follows */
    int64_t first_record;
};

struct block {
    struct block_header header;
    /* Each word is copied whole, so a record may reach as far as if it were not packed. */
    uint8_t packed[SPOOL_BUFFER_RECORDS * (sizeof(struct spool_record) + 1)];
};

/* Packs a whole buffer, and sets the size in the block's header. */
void block_pack(struct block *block, const struct spool_record *records);
/* Unpacks a block, which may hold any bytes. Returns false if they are not a whole buffer. */
bool block_unpack(const struct block *block, struct spool_record *records);

/* These two pack and unpack a block that may be thinned, and so hold fewer records. */
void block_pack_some(struct block *block, const struct spool_record *records, size_t count);
bool block_unpack_some(const struct block *block, struct spool_record *records, size_t *count);

/* Reads a header. Returns false unless a whole block lies at `offset`, and before `end`. */
bool block_read_header(int file, uint64_t offset, uint64_t end, struct block_header *header);
/* Returns how often the events that begin at `offset` have been thinned. */
int64_t block_read_generation(int file, uint64_t offset, uint64_t end);
