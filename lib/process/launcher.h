/*
 * This module reads what the launcher and the batch system tell a process about its job, without
 * any message.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct launch {
    uint64_t job_key; /* equal in all ranks of one launch, on any node; 0 with no known launcher */
    int proxy_pid;    /* tells apart launches whose keys have been reused on this node, or 0 */
    int rank;         /* -1 if not told */
    int ranks;        /* -1 if not told */
    int local_ranks;  /* -1 if not told */
    const char *name; /* of the launcher, for messages */
    const char *rank_variable; /* the environment variable that marks its ranks, or NULL */
    bool is_torchrun;          /* whose processes are ranks whatever they go on to do */
    const char *job_id;        /* the batch system's, or NULL */
};

struct launch launcher_describe(void);
/* Adds to a key what tells this machine, or network namespace, from others that share a folder. */
uint64_t launcher_local_key(uint64_t key);
