#include "tools/snapshot.h"

#include "collector/collector.h"
#include "collector/run.h"
#include "format/native_names.h"
#include "lib/loader/command.h"
#include "tools/scratch.h"

#include <signal.h>

enum { QUICK_TIMELINES = 4 };

static void prepare_ranks(const struct run *run, enum snapshot_detail detail)
{
    size_t stride = (run->rank_count + QUICK_TIMELINES - 1) / QUICK_TIMELINES;
    for (size_t r = 0; r < run->rank_count; r++) {
        if (!run->ranks[r].processes.count)
            continue;
        struct spool_header *header = run->ranks[r].processes.items[0].header;
        header->secondary = false;
        /* Rank 0 is often a master, so each stretch of ranks has its last one stand for it. */
        if (detail == SNAPSHOT_QUICK && (r + 1) % stride)
            header->keeps_timeline = false;
    }
}

bool snapshot_write(char path[PATH_MAX], const char *folder, enum snapshot_detail detail,
                    struct failure *failure)
{
    signal(SIGXFSZ, SIG_IGN);
    /* After a failed write, HDF5's own clean-up at exit can crash. */
    H5dont_atexit();
    run_allow_all_descriptors();
    struct run run;
    bool well = run_load(&run, folder, 0, failure) && scratch_name_trace(path, failure);
    if (well && run.inputs.refused)
        text_say("part of %s is left out: %s", folder, run.inputs.first_refusal.text);
    prepare_ranks(&run, detail);
    struct collection collection = {.group = &process_group_alone,
                                    .ranks = run.ranks,
                                    .rank_count = run.rank_count,
                                    .access = trace_file_access(),
                                    .collective = H5P_DEFAULT,
                                    .trace = path};
    if (well && detail == SNAPSHOT_WHOLE && native_names_are_wanted(run.first))
        collection.add_symbols = command_add_symbols;
    well = well && collector_write(&collection, failure);
    H5Pclose(collection.access);
    run_free(&run);
    return well;
}

bool snapshot_open(struct trace *trace, const char *folder, enum snapshot_detail detail)
{
    char path[PATH_MAX];
    *trace = (struct trace){0};
    bool well = snapshot_write(path, folder, detail, &trace->failure) && trace_open(trace, path);
    scratch_remove();
    trace->path = folder;
    trace->is_snapshot = true;
    return well;
}
