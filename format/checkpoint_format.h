/*
 * A checkpoint: the spools of one node in one file, written with plain appends.
 *
 * After the header come sections. A process's latest whole state section stands for its state
 * file, and its events sections together for its events file. When that file has been thinned, a
 * section of the type SECTION_EVENTS_ANEW replaces the earlier ones. A section cut short is
 * ignored.
 */
#pragma once

#include "common/file.h"
#include "common/text.h"
#include "format/spool_format.h"

#include <limits.h>

#define CHECKPOINT_MAGIC "mpyprofC"
#define CHECKPOINT_SUFFIX ".checkpoint"

/* The folder, within `beside`, that holds a run's checkpoints: one file for each node. */
static inline void checkpoint_folder_of(char folder[PATH_MAX], const char *beside, const char *run)
{
    text_format(folder, PATH_MAX, "%s/" SPOOL_FOLDER_PREFIX "%s" CHECKPOINT_SUFFIX, beside, run);
}

struct checkpoint_header {
    char magic[8];
    uint32_t version; /* SPOOL_VERSION */
    /* None of the node's processes is a rank yet, so other nodes may still be starting. */
    uint32_t is_before_job;
};

enum checkpoint_section_type { SECTION_STATE = 1, SECTION_EVENTS = 2, SECTION_EVENTS_ANEW = 3 };

struct checkpoint_section {
    uint64_t process; /* a hash of its files' name */
    uint64_t type;
    uint64_t size_bytes; /* of what follows */
};

/* False at the end of the whole sections. `offset` is that of the section's header. */
static inline bool checkpoint_read_section(int file, uint64_t offset, uint64_t file_bytes,
                                           struct checkpoint_section *section)
{
    return offset + sizeof *section <= file_bytes &&
           file_read_at(file, section, sizeof *section, offset) && section->size_bytes &&
           section->size_bytes <= file_bytes - offset - sizeof *section &&
           section->type >= SECTION_STATE && section->type <= SECTION_EVENTS_ANEW;
}
