/*
 * This module keeps this process's spool: the mapped file that is the recorder's memory, and the
 * events file. No descriptor stays open, since programs close and reuse descriptors that they do
 * not own. Once the spool is open, any thread may call, but nothing here is safe in a signal
 * handler. All functions keep errno.
 */
#pragma once

#include "lib/spool/spool_folder.h"

/* This is NULL until spool_open has succeeded. */
extern HIDDEN struct spool_header *spool;

ALWAYS_INLINE void *spool_at(uint32_t offset)
{
    return (char *)spool + offset;
}

ALWAYS_INLINE uint32_t spool_offset(const void *address)
{
    return (uint32_t)((const char *)address - (const char *)spool);
}

/*
 * A process started by a recorded one joins its run. If it cannot, it says nothing, and is counted
 * as lost, once. A later call may succeed. Given `own_run`, any process becomes an owner in that
 * run.
 */
bool spool_open(const struct launch *own_run, struct failure *failure);
/*
 * Lets go of the files. The header stays readable, and blank pages follow it for any call that is
 * still under way. Nothing more can be allocated until the next spool is opened.
 */
void spool_close(void);
const struct spool_place *spool_place(void);
/* Whether this process owns its spool, rather than being a recorded process's child. */
bool spool_is_owner(void);
/* Makes a process that joins a job an owner, in the run that `launch` names. */
void spool_move_to_run(struct launch launch);
/* Unmaps the parent's file, in the child of a fork. spool_open then joins the parent's run. */
void spool_leave_parent(void);

/* These two are for recorder_locks.h. */
bool spool_try_lock(void);
void spool_unlock(void);

/* Returns zeroed memory, or NULL. Readers pass the memory over until it is published. */
void *spool_allocate(size_t size_bytes, uint32_t number);
void spool_publish(void *memory, enum spool_chunk_type type);
/* Allocates and publishes at once, for memory that means nothing while it is zero. */
void *spool_allocate_published(size_t size_bytes, uint32_t number, enum spool_chunk_type type);

/* Copies a name, and returns its offset or 0. */
uint32_t spool_add_text(const char *text);

/*
 * Appends a full buffer to the events file, now or later, and keeps that file within `bound_bytes`.
 * On failure `cause` says why.
 */
bool spool_append_block(uint32_t track, int64_t first_record, const struct spool_record *records,
                        uint64_t bound_bytes, enum shortfall *cause);
/* Tries again to append the buffers that had to wait. */
void spool_append_held(void);
/* Makes room for so much more, if it can, while the process may still open its files. */
void spool_reserve(size_t size_bytes);
/* This process's share of the node's room for timelines, of which some is kept for the totals. */
int64_t spool_room_bytes(void);
/* If someone has deleted the state file, writes it again from memory. */
void spool_restore(void);
/* Counts the children that could not record. */
void spool_count_lost_children(void);
void spool_note(enum shortfall shortfall);
/* Renews the reading from which the clock's rate is known. */
void spool_mark_time(void);
/* Counts the time from `since_ticks` until now as the profiler's own. */
void spool_add_overhead(int64_t since_ticks);
