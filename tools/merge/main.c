/* mpyprof-merge: makes one trace of programs that were started separately and ran together. */
#include "collector/trace_name.h"
#include "common/file.h"
#include "format/trace_file.h"
#include "tools/cli.h"
#include "tools/merge/tables.h"
#include "tools/progress.h"
#include "tools/scratch.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

static const struct cli_option options[] = {
    {'o', "output", "TRACE", "where to write; by default, merged.h5"},
};
static const struct cli cli = {
    "mpyprof-merge", "o:", options, COUNT_OF(options),
    "Usage: mpyprof-merge [OPTION]... INPUT...\n"
    "Make one trace of programs that were started separately, such as Dask's client,\n"
    "scheduler and workers, and print its path. An INPUT is a trace, a spool, a\n"
    "checkpoint, or a folder that holds some of these. The inputs are not changed.\n"};

static void write_trace(const char *output, const merge_members *members,
                        const struct merged_functions *functions, struct failure *failure)
{
    char trace[PATH_MAX];
    if (!path_absolute(trace, sizeof trace, output)) {
        failure_set(failure, "the trace's path is too long");
        return;
    }
    const char *partial = scratch_make_partial(trace, failure);
    if (!partial)
        return;
    errno = 0;
    bool is_written = merged_tables_write(partial, members, functions, failure);
    int cause = errno ?: EIO;
    progress_end();
    if (!is_written)
        failure_set(failure, "cannot write %s: %s", trace, strerror(cause));
    else if (trace_name_publish(partial, trace, false, failure))
        puts(trace);
}

int main(int argc, char **argv)
{
    const char *output = "merged.h5";
    while (cli_next_option(&cli, argc, argv) != -1)
        output = optarg;
    if (optind == argc)
        cli_usage_error(&cli, "name the traces, or the folder that holds them");
    if (!output[0])
        cli_usage_error(&cli, "-o needs a file's name");
    signal(SIGXFSZ, SIG_IGN);
    /* After a failed write, HDF5's own clean-up at exit can crash. */
    H5dont_atexit();

    struct failure failure = {""};
    merge_inputs inputs = {0};
    merge_members members = {0};
    struct merged_functions functions = {0};
    progress_begin("merging");
    bool well = true;
    for (int i = optind; i < argc && well; i++)
        well = inputs_add(&inputs, argv[i], &failure);
    if (well && members_choose(&members, &inputs, &failure) &&
        merged_functions_unify(&functions, &inputs, &failure))
        write_trace(output, &members, &functions, &failure);
    scratch_remove();
    merged_functions_free(&functions);
    free(members.items);
    inputs_free(&inputs);
    return cli_finish(&failure);
}
