/*
 * Has the real collector write a trace of many ranks: `widen SPOOL RANKS TRACE`. The small job's
 * last rank appears once, two thirds of the way up, and its others in no order everywhere else. The
 * job must make collectives only, since peers are not renumbered.
 */
#include "collector/collector.h"
#include "collector/run.h"

#include <stdlib.h>

int main(int argc, char **argv)
{
    size_t count = argc == 4 ? strtoul(argv[2], NULL, 10) : 0;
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
    for (size_t r = 0; r < count && well; r++)
        ranks[r] = run.ranks[r == count * 2 / 3 || run.rank_count < 2
                                 ? run.rank_count - 1
                                 : (hash_add(1, r) >> 32) % (run.rank_count - 1)];
    char trace[PATH_MAX];
    TEXT_SET(trace, "%s", argv[3]);
    well = well && collector_write(&(struct collection){&process_group_alone, ranks, count,
                                                        trace_file_access(), H5P_DEFAULT, trace},
                                   &failure);
    if (!well)
        text_say("%s", failure.text);
    free(ranks);
    return !well;
}
