#include "tools/summary.h"

#include "common/rank_list.h"
#include "tools/cli.h"
#include "tools/leftovers.h"
#include "tools/progress.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_RANKS_LISTED_UNASKED = 256 };

static void print_help(void)
{
    puts("Usage: mpyprof-summary [OPTION]... TRACE\n"
         "Say which function on which rank keeps the others waiting.\n"
         "\n"
         "  --tree        show the call tree\n"
         "  --lines       show the timed lines, and the lines that made MPI calls\n"
         "  --region NAME look only within this region or function\n"
         "  --waits       show where ranks wait and why, and the critical path\n"
         "  --messages    show who sends to whom, and the messages' sizes\n"
         "  --roofline    show the kernels under the machine's ceilings\n"
         "  --flops-from TRACE  take FLOP counts from another run, such as an emulated one\n"
         "  --top N       list N functions\n"
         "  --ranks LIST  look only at these ranks, such as 0-3,64\n"
         "  --per-rank    list every rank, however many there are\n"
         "  --json        print everything as JSON\n"
         "  --csv         print the functions as CSV\n"
         "  --help        show this help\n"
         "  --version     show the version");
}

static const struct option options[] = {
    {"tree", no_argument, NULL, 't'},
    {"lines", no_argument, NULL, 'l'},
    {"region", required_argument, NULL, 'R'},
    {"roofline", no_argument, NULL, 'o'},
    {"flops-from", required_argument, NULL, 'f'},
    {"waits", no_argument, NULL, 'w'},
    {"messages", no_argument, NULL, 'm'},
    {"top", required_argument, NULL, 'n'},
    {"ranks", required_argument, NULL, 'r'},
    {"per-rank", no_argument, NULL, 'p'},
    {"json", no_argument, NULL, 'j'},
    {"csv", no_argument, NULL, 'c'},
    CLI_COMMON_OPTIONS,
};
static const struct cli cli = {"mpyprof-summary", "", options, print_help};

typedef void printer(const struct summary *);

static printer *read_options(struct summary *summary, int argc, char **argv)
{
    printer *print = summary_print_text;
    for (int option; (option = cli_next_option(&cli, argc, argv)) != -1;) {
        summary->tree |= option == 't';
        summary->per_rank |= option == 'p';
        summary->by_line |= option == 'l';
        if (option == 'R')
            summary->region = optarg;
        summary->by_wait |= option == 'w';
        summary->by_message |= option == 'm';
        summary->roofline |= option == 'o';
        if (option == 'f')
            summary->flops_from = optarg;
        if (option == 'n')
            summary->top = (size_t)cli_positive_number(&cli, "--top", optarg);
        if (option == 'r' && rank_list_highest(summary->rank_list = optarg) < 0)
            cli_usage_error(&cli, "--ranks takes a list such as 0-3,64, not '%s'", optarg);
        if (option == 'j' || option == 'c') {
            printer *chosen = option == 'j' ? summary_print_json : summary_print_csv;
            if (print != summary_print_text && print != chosen)
                cli_usage_error(&cli, "choose one of --json and --csv");
            print = chosen;
        }
    }
    if (print == summary_print_csv && summary->tree + summary->by_line + summary->by_wait > 1)
        cli_usage_error(&cli,
                        "a CSV file holds one table: choose one of --tree, --lines and --waits");
    return print;
}

static bool borrow_flops(struct summary *summary)
{
    struct trace trace;
    struct profile other = {0};
    bool well =
        trace_open(&trace, summary->flops_from) &&
        profile_compute(&other, &trace,
                        (struct profile_scope){summary->rank_list, summary->region, true}) &&
        flops_borrow(&summary->profile, &other);
    if (!well)
        failure_set(&summary->profile.trace->failure, "%s", trace.failure.text);
    profile_free(&other);
    trace_close(&trace);
    return well;
}

static bool explain(struct summary *summary, printer *print)
{
    const struct profile *profile = &summary->profile;
    bool wanted = summary->by_wait || summary->by_message ||
                  (print != summary_print_csv && waits_are_quick(profile->trace));
    bool well = roles_find(&summary->roles, profile, summary->region, &summary->verdict) &&
                (!wanted || waits_compute(&summary->waits, profile, progress_show)) &&
                findings_make(&summary->findings, profile, &summary->waits, &summary->roles);
    progress_end();
    return well;
}

static void summarise(struct summary *summary, struct trace *trace, printer *print)
{
    int64_t chosen = trace->facts.ranks;
    if (summary->rank_list) {
        long highest = rank_list_highest(summary->rank_list);
        if (highest >= chosen)
            cli_usage_error(&cli, "--ranks names rank %ld, but %s has ranks 0 to %" PRId64, highest,
                            trace->path, chosen - 1);
        chosen = 0;
        for (long rank = 0; rank <= highest; rank++)
            chosen += rank_list_contains(summary->rank_list, rank);
    }
    summary->per_rank |= print == summary_print_json && chosen <= MOST_RANKS_LISTED_UNASKED;
    bool with_shares = summary->per_rank && print != summary_print_text;
    if (profile_compute(&summary->profile, trace,
                        (struct profile_scope){summary->rank_list, summary->region, with_shares}) &&
        (!summary->flops_from || borrow_flops(summary)) &&
        (!summary_is_sampled(summary) || time_split_compute(&summary->split, &summary->profile)) &&
        (!(summary->by_line || summary_is_sampled(summary)) ||
         lines_compute(&summary->lines, &summary->profile, with_shares)) &&
        verdict_find(&summary->verdict, &summary->profile) && explain(summary, print) &&
        standing_find(&summary->standing, &summary->profile) &&
        (!summary->tree || call_paths_merge(&summary->paths, &summary->profile)))
        print(summary);
    standing_free(&summary->standing);
    free(summary->paths.items);
    free(summary->split.libraries.items);
    waits_free(&summary->waits);
    roles_free(&summary->roles);
    lines_free(&summary->lines);
    profile_free(&summary->profile);
}

/* Not all of an HDF5 file is under a checksum, and the library trusts what is not. */
static void on_crash(int number)
{
    static const char line[] = "mpyprof: the trace is damaged: reading it crashed\n";
    (void)number;
    ssize_t written = write(STDERR_FILENO, line, sizeof line - 1);
    (void)written;
    _exit(EXIT_FAILED);
}

int main(int argc, char **argv)
{
    struct summary summary = {0};
    printer *print = read_options(&summary, argc, argv);
    const char *path = cli_only_operand(&cli, argc, argv, "trace");
    signal(SIGSEGV, on_crash);
    signal(SIGFPE, on_crash);
    struct trace trace = {0};
    char folder[PATH_MAX];
    if (leftovers_at(path)) {
        failure_set(&trace.failure, "%s is not yet a trace; make it one with: mpyprof-recover %s",
                    path, path);
    } else if (access(path, F_OK) != 0 && leftovers_of(path, 0, folder)) {
        failure_set(&trace.failure, "%s was never finished; build it with: mpyprof-recover %s",
                    path, folder);
    } else if (trace_open(&trace, path)) {
        if (leftovers_of(path, trace.facts.start_unix_ns, folder) &&
            !strstr(folder, trace.facts.run))
            text_say("a later run has not finished its trace; for that one: mpyprof-recover %s",
                     folder);
        summarise(&summary, &trace, print);
    }
    trace_close(&trace);
    return cli_finish(&trace.failure);
}
