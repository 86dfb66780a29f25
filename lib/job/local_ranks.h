/* Scans a run's spool folder for the ranks on this node, and lets them take turns in it. */
#pragma once

#include "format/spool_format.h"

#include <stdbool.h>

struct local_ranks {
    int ranks;   /* that have joined the job */
    int alive;   /* of those */
    int running; /* alive, and still recording */
    int lowest_rank;
};

/* `visit`, unless NULL, gets each process that still records, and its state file, open to write. */
struct local_ranks local_ranks_scan(const char *folder,
                                    void (*visit)(int file, const struct spool_header *));
/* Counts the processes that own a spool (not their children), in a job yet or not. */
int local_ranks_count_owners(const char *folder);

/* Waits for the folder's lock; closing the result frees it. Without locks, it does not wait. */
int local_ranks_lock(const char *folder);
/* True for the first process that claims `task`. */
bool local_ranks_claim(const char *folder, const char *task);
