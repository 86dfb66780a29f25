/*
 * This module keeps the events file within a bound. Once the file has filled, it is written anew
 * with part of its records (thinning.h), and later buffers are thinned alike before they are
 * appended. Each time that it fills again, it is thinned further. Callers serialise these
 * functions.
 */
#pragma once

#include "common/array.h"
#include "lib/spool/spool_folder.h"

typedef ARRAY(char) block_bytes;

/*
 * Rewrites the file, which has `size_bytes`, to well under `bound_bytes` as far as that can be
 * done, and updates its size. On failure errno says why, and nothing more may be appended.
 */
bool thinned_file_shrink(struct spool_header *header, const struct spool_place *place,
                         uint64_t *size_bytes, uint64_t bound_bytes);
/*
 * Returns the blocks that stand for a full buffer, once the file has been shrunk. They are good
 * until the next call. The result is NULL when memory is short.
 */
const block_bytes *thinned_file_pack(struct spool_header *header, uint32_t track,
                                     int64_t first_record, const struct spool_record *records);
void thinned_file_leave_parent(void);
