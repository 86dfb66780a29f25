/*
 * This module tells from a spool's state file which process wrote it, and whether that process is
 * alive.
 */
#pragma once

#include "format/spool_format.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/file.h>

/* A process's mapping holds a lock on its state file, which is released only when it ends. */
static inline bool spool_process_is_alive(int file, const struct spool_header *header)
{
    if (!header->holds_lock)
        return kill(header->pid, 0) == 0;
    return flock(file, LOCK_SH | LOCK_NB) != 0;
}

/*
 * Returns a hash that is equal in every copy of one process's spool, or of one fold, and differs
 * for any other spool.
 */
static inline uint64_t spool_process_identity(const struct spool_header *header)
{
    uint64_t process = hash_add(header->clock_domain, (uint64_t)header->pid);
    if (header->folded_count)
        return hash_add(process, (uint64_t)header->owner_pid);
    return hash_add(process, (uint64_t)header->first.ticks);
}
