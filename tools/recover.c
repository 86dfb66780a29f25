/* mpyprof-recover: the serial collector. The library runs it too, and reads the path it prints. */
#include "collector/collector.h"
#include "collector/run.h"
#include "common/file.h"
#include "format/native_names.h"
#include "lib/loader/command.h"
#include "lib/process/own_stack.h"
#include "tools/cli.h"
#include "tools/progress.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

static const struct cli_option options[] = {
    {'o', "output", "TRACE", "where to write; by default, where the job would have written"},
    {'p', "process", "PID", "take only this process and its children"},
};
static const struct cli cli = {
    "mpyprof-recover", "o:", options, COUNT_OF(options),
    "Usage: mpyprof-recover [OPTION]... DIR\n"
    "Build a trace from a spool, a checkpoint, or a folder that holds one, and print its\n"
    "path. A running job gives a snapshot. The input is not changed.\n"};

static void write_trace(const struct run *run, const char *output, struct failure *failure)
{
    char trace[PATH_MAX];
    struct stat status;
    if (!path_absolute(trace, sizeof trace, output ? output : run->first->output)) {
        failure_set(failure, "the trace's path is too long");
        return;
    }
    if (stat(trace, &status) == 0 && S_ISDIR(status.st_mode))
        TEXT_ADD(trace, "/trace.h5");
    if (run->inputs.refused)
        text_say("%d spool%s left out; the first: %s", run->inputs.refused,
                 run->inputs.refused == 1 ? " is" : "s are", run->inputs.first_refusal.text);
    struct collection collection = {&process_group_alone, run->ranks,  run->rank_count,
                                    trace_file_access(),  H5P_DEFAULT, trace};
    if (native_names_are_wanted(run->first))
        collection.add_symbols = command_add_symbols;
    bool is_written = collector_write(&collection, failure);
    progress_end();
    if (is_written)
        puts(trace);
    H5Pclose(collection.access);
}

struct request {
    const char *folder, *output;
    int owner_pid;
    struct failure failure;
};

static void recover(void *argument)
{
    struct request *request = argument;
    struct run run;
    if (run_load(&run, request->folder, request->owner_pid, &request->failure))
        write_trace(&run, request->output, &request->failure);
    run_free(&run);
}

int main(int argc, char **argv)
{
    struct request request = {0};
    for (int option; (option = cli_next_option(&cli, argc, argv)) != -1;) {
        if (option == 'o')
            request.output = optarg;
        else
            request.owner_pid = (int)cli_positive_number(&cli, "--process", optarg);
    }
    request.folder = cli_only_operand(&cli, argc, argv, "folder");
    signal(SIGXFSZ, SIG_IGN);
    progress_begin("building the trace");
    run_allow_all_descriptors();
    /* After a failed write, HDF5's own clean-up at exit can crash. */
    H5dont_atexit();
    /* It inherits the limit on a rank's stack. */
    own_stack_run(recover, &request);
    return cli_finish(&request.failure);
}
