#include "tools/input.h"

#include "analysis/devices/derived_trace.h"
#include "common/rank_list.h"
#include "common/shell_word.h"
#include "tools/progress.h"
#include "tools/snapshot.h"
#include "tools/unfinished_runs.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* Not all of an HDF5 file is under a checksum, and the library trusts what is not. */
static void on_crash(int number)
{
    static const char line[] = "mpyprof: the trace is damaged: reading it crashed\n";
    (void)number;
    ssize_t written = write(STDERR_FILENO, line, sizeof line - 1);
    (void)written;
    _exit(EXIT_FAILED);
}

bool input_open_as_measured(struct trace *trace, const char *path)
{
    signal(SIGSEGV, on_crash);
    signal(SIGFPE, on_crash);
    *trace = (struct trace){0};
    progress_begin("reading the trace");
    char folder[PATH_MAX];
    if (unfinished_run_at(path))
        return snapshot_open(trace, path, SNAPSHOT_WHOLE);
    if (access(path, F_OK) != 0 && unfinished_run_of(path, 0, folder))
        return failure_set(&trace->failure,
                           "%s was never finished; build it with: mpyprof-recover %s", path,
                           shell_word(folder).text);
    if (!trace_open(trace, path))
        return false;
    if (unfinished_run_of(path, trace->facts.start_unix_ns, folder) &&
        !strstr(folder, trace->facts.run))
        text_say("a later run has not finished its trace; for that one: mpyprof-recover %s",
                 shell_word(folder).text);
    return true;
}

bool input_open(struct trace *trace, const char *path)
{
    return input_open_as_measured(trace, path) && derived_trace_substitute(trace);
}

const char *input_rank_list(const struct cli *cli, const char *value)
{
    if (rank_list_highest(value) < 0)
        cli_usage_error(cli, "--ranks takes a list such as 0-3,64, not '%s'", value);
    return value;
}

int64_t input_count_ranks(const struct cli *cli, const struct trace *trace, const char *list)
{
    if (!list)
        return trace->facts.ranks;
    long highest = rank_list_highest(list);
    if (highest >= trace->facts.ranks)
        cli_usage_error(cli, "--ranks names rank %ld, but %s has ranks 0 to %" PRId64, highest,
                        trace->path, trace->facts.ranks - 1);
    int64_t chosen = 0;
    for (long rank = 0; rank <= highest; rank++)
        chosen += rank_list_contains(list, rank);
    return chosen;
}
