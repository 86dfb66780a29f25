/*
 * This module holds the state file of a fold in memory. A fold is one spool that stands for many
 * children of a rank that have ended. Each of their threads takes over a track whose earlier
 * threads had all ended, and records that are alike are added up. So a fold grows with the children
 * that lived at one time, and not with their number.
 *
 * Each record is a chunk of its own, whose offset never changes, so the timeline can refer to it
 * and be appended to.
 */
#pragma once

#include "collector/process.h"

/* A chunk with this number adds up all further tasks of one pool on one track. */
enum { FOLD_SUM_OF_TASKS = 1 };

struct fold {
    ARRAY(char) bytes;
    struct map offset_by_key;
    ARRAY(uint32_t) tracks;   /* offsets, by number */
    ARRAY(uint64_t) children; /* their identities */
    uint32_t function_count;
    bool has_failed; /* for want of memory; it must then not be saved */
};

/* Begins the fold with this serial number, whose header starts as a copy of a child's. */
bool fold_start(struct fold *fold, const struct spool_header *child, int serial);
/* Goes on with a fold that was saved, in place of fold_start. */
bool fold_load(struct fold *fold, const char *state_path);
/* Writes the state file, once. `tails` has each track's last records, which are in no block. */
bool fold_save(struct fold *fold, int file, struct spool_record *const *tails);
void fold_free(struct fold *fold);

static inline void *fold_at(const struct fold *fold, uint32_t offset)
{
    return fold->bytes.items + offset;
}

static inline struct spool_header *fold_header(const struct fold *fold)
{
    return fold_at(fold, 0);
}

/*
 * Makes room for records, which may be added only within such room. This moves all of the fold's
 * records in memory.
 */
bool fold_reserve(struct fold *fold, size_t size_bytes);
/* Adds a record of zeros. */
uint32_t fold_add(struct fold *fold, enum spool_chunk_type type, uint32_t number,
                  size_t size_bytes);
/*
 * Returns the offset of the record with the same function, parent, line and so on as `blank`, whose
 * sums must be zero. If there is no such record, the first `given_bytes` of `blank` are copied into
 * a new one, and the rest of it is zero.
 */
uint32_t fold_find(struct fold *fold, enum spool_chunk_type type, uint32_t number,
                   const void *blank, size_t given_bytes, size_t size_bytes);
uint32_t fold_find_text(struct fold *fold, const char *text);
/* Returns the fold's number for a function. */
uint32_t fold_find_function(struct fold *fold, const struct process_function *function);
/* Whether the fold has the function already. */
bool fold_has_function(const struct fold *fold, const struct process_function *function);
