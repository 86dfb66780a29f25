/*
 * This module writes one trace from loaded ranks. The writers are the processes of a group: every
 * rank at the end of a job, or a single process afterwards.
 */
#pragma once

#include "collector/rank.h"
#include "common/process_group.h"
#include "format/trace_file.h"

struct collection {
    const struct process_group *group;
    struct rank *ranks; /* this writer's, which follow those of the writer before */
    size_t rank_count;
    hid_t access;     /* file access properties */
    hid_t collective; /* transfer properties, or H5P_DEFAULT for the serial writer */
    char *trace;      /* PATH_MAX bytes: writer 0's wanted name, and afterwards the name taken */
    /* Tells whether a write failed without HDF5 being told. It may be NULL. */
    bool (*has_failed)(void);
    /* This is called first if no write will be collective. It may be NULL. */
    void (*write_apart)(void);
    /*
     * Writer 0 calls this on the file, before the file has a name that another job could take. It
     * may be NULL.
     */
    void (*add_symbols)(const char *path);
};

/* This is collective. All writers get the same result, and on failure no file is left behind. */
bool collector_write(const struct collection *collection, struct failure *failure);
