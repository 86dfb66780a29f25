/* mpyprof-top: makes a snapshot without a timeline, and shows it as a recovered trace is shown. */
#include "analysis/resources/memory_use.h"
#include "collector/collector.h"
#include "collector/run.h"
#include "tools/cli.h"
#include "tools/wait_for_text.h"
#include "tools/wording.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { REFRESH_S = 2 };

static const struct cli_option options[] = {
    {'1', "once", NULL, "print once, rather than every two seconds"},
};
static const struct cli cli = {
    "mpyprof-top", "", options, COUNT_OF(options),
    "Usage: mpyprof-top [--once] DIR\n"
    "Show where every rank of a running job is, from its spool or its checkpoint.\n"};

static bool take_snapshot(const char *folder, char trace[PATH_MAX], struct failure *failure)
{
    struct run run;
    bool taken = run_load(&run, folder, 0, failure);
    for (size_t r = 0; r < run.rank_count; r++) {
        struct spool_header *header =
            run.ranks[r].processes.count ? run.ranks[r].processes.items[0].header : NULL;
        if (header) {
            header->keeps_timeline = header->secondary = false;
            header->compression = COMPRESSION_OFF;
        }
    }
    struct collection collection = {&process_group_alone, run.ranks,   run.rank_count,
                                    trace_file_access(),  H5P_DEFAULT, trace};
    taken = taken && collector_write(&collection, failure);
    H5Pclose(collection.access);
    run_free(&run);
    return taken;
}

static void print_memory(const struct profile *profile)
{
    int64_t least = -1, least_bytes = INT64_MAX;
    int64_t most = -1, most_bytes = 0;
    FOR_EACH (rank, profile->ranks) {
        int64_t bytes = memory_use_resident_bytes(profile, rank->rank);
        if (bytes > 0 && bytes < least_bytes) {
            least = rank->rank;
            least_bytes = bytes;
        }
        if (bytes > most_bytes) {
            most = rank->rank;
            most_bytes = bytes;
        }
    }
    if (most >= 0)
        printf("Memory: from %s on rank %" PRId64 " to %s on rank %" PRId64
               ", whose node has a limit of %s.\n",
               wording_memory(least_bytes).text, least, wording_memory(most_bytes).text, most,
               wording_memory(profile->rank_rows.numbers[RANKS_memory_limit_bytes][most]).text);
}

static void print_snapshot(struct trace *trace, bool on_screen)
{
    struct profile profile;
    struct wait_for_graph graph = {0};
    if (profile_compute(&profile, trace, (struct profile_scope){0}) &&
        wait_for_graph_find(&graph, &profile)) {
        printf("%s%" PRId64 " rank%s", on_screen ? "\033[H\033[2J" : "", trace->facts.ranks,
               trace->facts.ranks == 1 ? "" : "s");
        if (graph.age_s >= REFRESH_S)
            printf(", as of %s ago", wording_seconds(graph.age_s).text);
        printf(": %s\n", wording_fit(trace->facts.command, 64).text);
        print_memory(&profile);
        putchar('\n');
        wait_for_graph_print(&graph, &profile,
                             on_screen
                                 ? (struct wait_for_limits){6, 6, 4, 3}
                                 : (struct wait_for_limits){SIZE_MAX, 64, SIZE_MAX, SIZE_MAX});
    }
    wait_for_graph_free(&graph);
    profile_free(&profile);
}

/* The snapshot is unlinked once open, and signals wait until then, so that none is left behind. */
static bool show(const char *folder, bool on_screen, struct failure *failure)
{
    char scratch[PATH_MAX], path[PATH_MAX];
    TEXT_SET(scratch, "%s/mpyprof.top-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    sigset_t all, mask;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &mask);
    struct trace trace = {0};
    bool opened =
        mkdtemp(scratch) || failure_set(failure, "cannot make %s: %s", scratch, strerror(errno));
    TEXT_SET(path, "%s/snapshot.h5", scratch);
    opened = opened && take_snapshot(folder, path, failure) && trace_open(&trace, path);
    unlink(path);
    rmdir(scratch);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    if (opened)
        print_snapshot(&trace, on_screen);
    trace_close(&trace);
    if (trace.failure.text[0])
        failure_set(failure, "%s", trace.failure.text);
    return !failure->text[0] && fflush(stdout) == 0;
}

int main(int argc, char **argv)
{
    bool once = false;
    while (cli_next_option(&cli, argc, argv) != -1)
        once = true;
    const char *folder = cli_only_operand(&cli, argc, argv, "folder");
    H5dont_atexit();
    struct failure failure = {""}, job_ended = {""};
    bool on_screen = !once && isatty(STDOUT_FILENO);
    if (show(folder, on_screen, &failure) && !once) {
        do
            sleep(REFRESH_S);
        while (putchar('\n') != EOF && show(folder, on_screen, &job_ended));
        text_say("the job has ended: %s", job_ended.text);
    }
    return cli_finish(&failure);
}
