/*
 * This module scans a run's spool folder for the ranks on this node, and lets them take turns in
 * the folder.
 */
#pragma once

#include "format/spool_format.h"

#include <sched.h>
#include <stdbool.h>

struct local_ranks {
    int ranks;   /* processes that have a rank's number */
    int joined;  /* ranks that joined; the others failed before the job began */
    int alive;   /* ranks that joined, and are alive */
    int running; /* alive, and still recording */
    int lowest_rank;
    int job_size;
    /* The next three count the processes that own a spool, whether they are ranks or not. */
    int owners_alive;
    int owners_running;
    int owners_unfinished;        /* still recording, or killed while they did */
    int64_t ended_children_bytes; /* of their state files */
    cpu_set_t cores;              /* that any living rank may run on */
    int64_t spool_bytes;          /* of all processes, without their timelines */
};

/* `visit`, unless NULL, gets each process's header, and its state file, open to write. */
struct local_ranks local_ranks_scan(const char *folder,
                                    void (*visit)(int file, const struct spool_header *,
                                                  bool running));
/* Counts the processes that own a spool (not their children), in a job yet or not. */
int local_ranks_count_owners(const char *folder);

/* Waits for the folder's lock; closing the result frees it. Without locks, it does not wait. */
int local_ranks_lock(const char *folder);
/* True for the first process that claims `task`. */
bool local_ranks_claim(const char *folder, const char *task);
bool local_ranks_is_claimed(const char *folder, const char *task);
