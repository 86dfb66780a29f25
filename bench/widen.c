/*
 * `widen SPOOL RANKS TRACE` has the real collector write a trace of many ranks. The small job's
 * last rank appears once, two thirds of the way up, and its other ranks appear in no order
 * everywhere else. The job must make collectives only, since peers are not renumbered.
 */
#include "collector/collector.h"
#include "collector/run.h"

#include <stdlib.h>

int main(int argc, char **argv)
{
    size_t count = 0;
    if (argc == 4)
        count = strtoul(argv[2], NULL, 10);
    if (!count) {
        text_say("usage: widen SPOOL RANKS TRACE");
        return 2;
    }
    struct run run;
    struct failure failure = {"out of memory"};
    struct rank *ranks = calloc(count, sizeof *ranks);
    if (ranks)
        failure.text[0] = '\0';
    bool well = ranks && run_load(&run, argv[1], 0, &failure);
    for (size_t r = 0; r < count && well; r++) {
        size_t original = run.rank_count - 1;
        if (r != count * 2 / 3 && run.rank_count >= 2)
            original = (hash_add(1, r) >> 32) % (run.rank_count - 1);
        ranks[r] = run.ranks[original];
    }
    char trace[PATH_MAX];
    TEXT_SET(trace, "%s", argv[3]);
    well = well && collector_write(&(struct collection){.group = &process_group_alone,
                                                        .ranks = ranks,
                                                        .rank_count = count,
                                                        .access = trace_file_access(),
                                                        .collective = H5P_DEFAULT,
                                                        .trace = trace},
                                   &failure);
    if (!well)
        text_say("%s", failure.text);
    free(ranks);
    return !well;
}
