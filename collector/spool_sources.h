/* Finds the spools of processes, and reads their headers. */
#ifndef MPYPROF_SPOOL_SOURCES_H
#define MPYPROF_SPOOL_SOURCES_H

#include "common/array.h"
#include "common/text.h"
#include "format/spool_format.h"

/* Where one process's bytes are. */
struct spool_source {
    char *state_path, *events_path;
    uint64_t state_offset, state_bytes;
    ARRAY(uint64_t) blocks; /* the offset of each whole block within the events file */
    struct spool_header header;
};

struct spool_sources {
    ARRAY(struct spool_source) list;
    int refused;
    struct failure first_refusal;
};

/* Adds what lies directly in `folder`; with an `owner_pid`, only that rank's. */
bool spool_sources_add_folder(struct spool_sources *sources, const char *folder, int owner_pid, struct failure *failure);
void spool_sources_free(struct spool_sources *sources);
void spool_source_free(struct spool_source *source);

/* Checks a header that may hold any bytes, and terminates its texts. */
bool spool_header_check(struct spool_header *header, const char *path, struct failure *failure);

#endif
