/*
 * This module decides which process replays which ranks. Each process has a block of ranks, since
 * neighbours talk most, and the blocks have about equally many events.
 */
#pragma once

#include "analysis/trace/trace.h"

struct partition {
    const struct trace *trace;
    int processes;
    int64_t first_rank; /* of this process's block */
    int64_t end_rank;   /* the first rank after that block */
};

static inline int partition_process_of(const struct partition *partition, int64_t rank)
{
    const int64_t *events = partition->trace->index[TABLE_TIMELINE];
    int64_t ranks = partition->trace->facts.ranks;
    double middle = (double)(events[rank] + events[rank + 1] + 2 * rank + 1) / 2;
    return (int)(middle / (double)(events[ranks] + ranks) * partition->processes);
}

static inline struct partition partition_make(const struct trace *trace, int process, int processes)
{
    struct partition partition = {.trace = trace, .processes = processes};
    for (int64_t rank = 0; rank < trace->facts.ranks; rank++) {
        partition.first_rank += partition_process_of(&partition, rank) < process;
        partition.end_rank += partition_process_of(&partition, rank) <= process;
    }
    return partition;
}

static inline bool partition_owns(const struct partition *partition, int64_t rank)
{
    return rank >= partition->first_rank && rank < partition->end_rank;
}
