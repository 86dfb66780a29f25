/*
 * This module reads one track's records in order: its blocks in the events file, and then its
 * buffer.
 */
#pragma once

#include "collector/process.h"

struct track_records {
    struct process *process;
    const struct process_track *track;
    int events_file;
    size_t next_block;
    bool has_ended;
    bool has_failed; /* to read the file */
    struct spool_record records[SPOOL_BUFFER_RECORDS];
};

/* Returns -1 if there is no events file, which is no failure until a block is needed. */
int track_records_open_file(const struct process *process);

void track_records_start(struct track_records *reader, struct process *process,
                         const struct process_track *track, int events_file);

/* Sets `first` to the next records, which last until the next call, and returns how many. */
size_t track_records_next(struct track_records *reader, const struct spool_record **first);

static inline int64_t record_start_ticks(const struct spool_record *record)
{
    return record->call.end_ticks - (int64_t)(record->head >> RECORD_KIND_BITS);
}

/*
 * Where calls have to last `shortest_ticks` to be kept, one sample is kept in each such length of
 * time.
 */
static inline bool sample_is_kept(const struct spool_record *sample, int64_t shortest_ticks)
{
    return shortest_ticks <= 0 ||
           record_start_ticks(sample) / shortest_ticks != sample->call.end_ticks / shortest_ticks;
}
