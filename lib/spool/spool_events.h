/*
 * This module writes the events file. A block that cannot be written, for want of a descriptor or
 * of disk space, is held in memory until it can, so the timeline has no gap. Callers serialise
 * these functions.
 */
#pragma once

#include "lib/spool/spool_folder.h"

/*
 * Writes or holds a full buffer, and thins the file if it has grown past `bound_bytes`. If the
 * buffer can be neither written nor held, errno says why.
 */
bool spool_events_append(struct spool_header *header, const struct spool_place *place,
                         uint32_t track, int64_t first_record, const struct spool_record *records,
                         uint64_t bound_bytes);
/* Writes the blocks that are held. Returns whether none is left. */
bool spool_events_write_held(struct spool_header *header, const struct spool_place *place);
void spool_events_leave_parent(void);
