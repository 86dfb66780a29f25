/* Ranks in, one trace out. The same code serves a group at MPI_Finalize and one process later. */
#pragma once

#include "collector/rank.h"
#include "common/process_group.h"
#include "format/trace_file.h"

struct collection {
    const struct process_group *group;
    struct rank *ranks; /* this member's, which follow those of the member before */
    size_t rank_count;
    hid_t access;     /* file access properties */
    hid_t collective; /* transfer properties, or H5P_DEFAULT for the serial writer */
    char *trace;      /* PATH_MAX bytes: member 0's wanted name, and afterwards the name taken */
    bool (*has_failed)(void);  /* of writes that HDF5 was not told about; may be NULL */
    void (*write_apart)(void); /* is told first, if no write will be collective; may be NULL */
};

/* Collective. All members return the same, and on failure no file is left behind. */
bool collector_write(const struct collection *collection, struct failure *failure);
