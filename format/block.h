/*
 * A block of the events file: a full buffer of records, packed to about a quarter of its size.
 * That is less work than it is for the kernel to find pages for the other three quarters.
 *
 * A record is three words. Packed, it is a byte of lengths and then the low bytes of the first
 * word, those of the second's difference from the last of its class (call or operation), and the
 * third: nothing if it is that record's, a byte if it has been seen, else 4 bytes or all 8.
 */
#pragma once

#include "format/spool_format.h"

#include <stdbool.h>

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

/* Sets the size in the header. */
void block_pack(struct block *block, const struct spool_record *records);
/* The block may hold any bytes. False if they are not a whole buffer. */
bool block_unpack(const struct block *block, struct spool_record *records);

/* False unless a whole block lies at `offset`, and before `end`. */
bool block_read_header(int file, uint64_t offset, uint64_t end, struct block_header *header);
