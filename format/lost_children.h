/*
 * This module counts the children that could not make a spool. Such a child may have no descriptor,
 * memory or disk block to say so with. So it adds a hard link to an empty file of its rank's,
 * OWNER.SHORTFALL.lost in the run's folder, and the file's link count tells how many children were
 * lost for that cause.
 */
#pragma once

#include "common/text.h"
#include "format/spool_format.h"

#include <limits.h>
#include <sys/stat.h>

static inline bool lost_children_path(char path[PATH_MAX], const char *folder, int owner_pid,
                                      enum shortfall cause)
{
    return text_format(path, PATH_MAX, "%s/%d.%d.lost", folder, owner_pid, (int)cause);
}

/* Enters the lost children in the header, if the header is an owner's. */
static inline void lost_children_count(struct spool_header *header, const char *folder)
{
    const enum shortfall causes[] = {SHORTFALL_SPOOL_FAILED, SHORTFALL_NO_DESCRIPTORS,
                                     SHORTFALL_NO_MEMORY};
    uint32_t count = 0;
    for (size_t i = 0; i < COUNT_OF(causes) && header->pid == header->owner_pid; i++) {
        char path[PATH_MAX];
        struct stat status;
        if (lost_children_path(path, folder, header->owner_pid, causes[i]) &&
            stat(path, &status) == 0 && status.st_nlink > 1) {
            count += (uint32_t)status.st_nlink - 1;
            header->shortfalls |= SHORTFALL_CALLS_LOST | causes[i];
        }
    }
    if (count > header->lost_children)
        header->lost_children = count;
}
