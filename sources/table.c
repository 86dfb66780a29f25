/* This file has the table of event sources, and the start and end of the preload. */
#include "lib/job/job.h"
#include "lib/record/recorder.h"
#include "lib/record/source.h"

#include <stdlib.h>

/* A row X(name) stands for `const struct source name_source`. Hooks run in this order. */
#define SOURCES(X) \
    X(late_imports) \
    X(mpi) \
    X(python) \
    X(pool) \
    X(gil) \
    X(process_exit) \
    X(process_changes) \
    X(blas) \
    X(files) \
    X(memory) \
    X(off_core) \
    X(cuda) \
    X(torch) \
    X(sampler)

#define DECLARED(name) extern const struct source name##_source;
#define LISTED(name) &name##_source,
SOURCES(DECLARED)
static const struct source *const table[] = {SOURCES(LISTED) NULL};

__attribute__((constructor)) static void on_load(void)
{
    source_table = table;
    if (getenv("MPYPROF_ONLY_TO_COUNT"))
        recorder_forgo();
    else
        sources_notify(ON_LOAD);
}

__attribute__((destructor)) static void on_unload(void)
{
    job_at_exit();
}
