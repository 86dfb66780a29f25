/*
 * This header defines a checkpoint, which holds the spools of one node in one file and is written
 * with plain appends.
 *
 * After the header come sections. A process's latest whole state section stands for its state file,
 * and its events sections together stand for its events file. When the events file has been
 * thinned, a section of the type SECTION_EVENTS_ANEW replaces the earlier events sections. A
 * section that was cut short is ignored.
 */
#pragma once

#include "common/file.h"
#include "common/text.h"
#include "format/spool_format.h"

#include <limits.h>

#define CHECKPOINT_MAGIC "mpyprofC"
#define CHECKPOINT_SUFFIX ".checkpoint"

/* Names the folder, within `beside`, that holds a run's checkpoints: one file for each node. */
static inline void checkpoint_folder_of(char folder[PATH_MAX], const char *beside, const char *run)
{
    text_format(folder, PATH_MAX, "%s/" SPOOL_FOLDER_PREFIX "%s" CHECKPOINT_SUFFIX, beside, run);
}

struct checkpoint_header {
    char magic[8];
    uint32_t version; /* SPOOL_VERSION */
    /*
     * Whether none of the node's processes is a rank yet, so that other nodes may still be
     * starting.
     */
    uint32_t is_before_job;
};

enum checkpoint_section_type { SECTION_STATE = 1, SECTION_EVENTS = 2, SECTION_EVENTS_ANEW = 3 };

struct checkpoint_section {
    uint64_t process; /* a hash of its files' name */
    uint64_t type;
    uint64_t size_bytes; /* of what follows */
};

/* Reads the section's header at `offset`. Returns false if no whole section lies there. */
static inline bool checkpoint_read_section(int file, uint64_t offset, uint64_t file_bytes,
                                           struct checkpoint_section *section)
{
    if (offset + sizeof *section > file_bytes ||
        !file_read_at(file, section, sizeof *section, offset))
        return false;
    bool is_whole =
        section->size_bytes && section->size_bytes <= file_bytes - offset - sizeof *section;
    return is_whole && section->type >= SECTION_STATE && section->type <= SECTION_EVENTS_ANEW;
}
