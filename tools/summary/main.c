/* mpyprof-summary. */
#include "tools/input.h"
#include "tools/summary/findings/manual.h"
#include "tools/summary/launch.h"
#include "tools/summary/summary.h"

enum { MOST_RANKS_LISTED_UNASKED = 256 };
/* The ranks of a narrow job answer each other too often for processes to share their replay. */
enum { FEWEST_RANKS_SHARED_UNASKED = 16 };

static const struct cli_option options[] = {
    {'x', "explain", "KIND", "say what a finding means and how to fix it; KIND may be list"},
    {'t', "tree", NULL, "show the call tree"},
    {'l', "lines", NULL, "show the timed lines, and the lines that made MPI calls"},
    {'R', "region", "NAME", "look only within this region or function"},
    {'w', "waits", NULL, "show where ranks wait and why, and the critical path"},
    {'W', "what-if", "CHANGE", "predict the runtime after a change, such as relax=0.5; repeatable"},
    {'k', "tasks", NULL, "list every pool, and with --json every task"},
    {'P', "parallel", NULL, "share the analysis of waits among the processes of an MPI job"},
    {'m', "messages", NULL, "show who sends to whom, and the messages' sizes"},
    {'i', "io", NULL, "show the files that were read and written, and by which lines"},
    {'y', "memory", NULL, "show the lines that hold memory"},
    {'e', "ledger", NULL, "show where every second of every thread went"},
    {'g', "gpu", NULL, "show the GPUs' kernels, copies, transfers and idle time"},
    {'M', "metrics", NULL, "show every named track, with the lines behind it"},
    {'o', "roofline", NULL, "show the kernels under the machine's ceilings"},
    {'f', "flops-from", "TRACE", "take FLOP counts from another run, such as an emulated one"},
    {'n', "top", "N", "list N rows in each table"},
    {'r', "ranks", "LIST", "look only at these ranks, such as 0-3,64"},
    {'p', "per-rank", NULL, "list every rank, however many there are"},
    {'j', "json", NULL, "print everything as JSON"},
    {'c', "csv", NULL, "print one table as CSV; by default, the functions"},
};
static const struct cli cli = {
    "mpyprof-summary",
    "",
    options,
    COUNT_OF(options),
    "Usage: mpyprof-summary [OPTION]... TRACE\n"
    "   or: mpyprof-summary --explain KIND[,KIND]...\n"
    "Say on one screen where a run loses time, and what a fix would save.\n"
    "TRACE may also be the spool or the checkpoint of a job that is still running.\n",
    .meaning_column = 14};

typedef void printer(const struct summary *);

/* One table: of functions, unless an option chooses another. */
static void print_csv(const struct summary *summary)
{
    struct sheet sheet = {.format = SHEET_CSV};
    if (summary->by_file)
        summary_print_files(&sheet, summary);
    else if (summary->by_ledger)
        summary_print_ledger(&sheet, summary);
    else if (summary->by_memory)
        summary_print_memory(&sheet, summary);
    else if (summary->by_gpu)
        summary_print_gpu(&sheet, summary);
    else if (summary->by_metric)
        summary_print_named_sums(&sheet, summary);
    else if (summary->by_wait)
        summary_print_waits(&sheet, summary);
    else if (summary->by_line)
        summary_print_lines(&sheet, summary);
    else if (summary->tree)
        summary_print_tree(&sheet, summary);
    else
        summary_print_functions(&sheet, summary);
}

static void add_change(struct summary *summary, const char *text)
{
    struct failure failure = {""};
    if (summary->asked_count == MOST_USER_CHANGES)
        cli_usage_error(&cli, "--what-if may be given at most %d times", MOST_USER_CHANGES);
    if (!change_parse_workers(&summary->asked_workers, text, &failure))
        change_parse(&summary->changes.list[summary->changes.count++], text, &failure);
    if (failure.text[0])
        cli_usage_error(&cli, "--what-if: %s", failure.text);
    summary->asked[summary->asked_count++] = text;
}

static _Noreturn void explain_and_exit(const char *kinds)
{
    struct failure failure = {""};
    if (!manual_print_sections(kinds, &failure))
        cli_usage_error(&cli, "%s", failure.text);
    exit(cli_finish(NULL));
}

static printer *read_options(struct summary *summary, bool *in_parallel, int argc, char **argv)
{
    printer *print = summary_print_text;
    for (int option; (option = cli_next_option(&cli, argc, argv)) != -1;) {
        summary->tree |= option == 't';
        summary->by_task |= option == 'k';
        summary->per_rank |= option == 'p';
        summary->by_line |= option == 'l';
        if (option == 'R')
            summary->region = optarg;
        summary->by_wait |= option == 'w';
        *in_parallel |= option == 'P';
        summary->by_message |= option == 'm';
        summary->by_file |= option == 'i';
        summary->by_memory |= option == 'y';
        summary->by_ledger |= option == 'e';
        summary->by_gpu |= option == 'g';
        summary->by_metric |= option == 'M';
        summary->roofline |= option == 'o';
        if (option == 'f')
            summary->flops_from = optarg;
        if (option == 'x')
            explain_and_exit(optarg);
        if (option == 'W')
            add_change(summary, optarg);
        if (option == 'n')
            summary->top = (size_t)cli_positive_number(&cli, "--top", optarg);
        if (option == 'r')
            summary->rank_list = input_rank_list(&cli, optarg);
        if (option == 'j' || option == 'c') {
            printer *chosen = option == 'j' ? summary_print_json : print_csv;
            if (print != summary_print_text && print != chosen)
                cli_usage_error(&cli, "choose one of --json and --csv");
            print = chosen;
        }
    }
    if (print == print_csv && summary->tree + summary->by_line + summary->by_wait +
                                      summary->by_metric + summary->by_gpu + summary->by_file +
                                      summary->by_memory + summary->by_ledger >
                                  1)
        cli_usage_error(&cli, "a CSV file holds one table: choose one of --tree, --lines, --waits, "
                              "--io, --memory, --ledger, --gpu and --metrics");
    if (summary->asked_workers && summary->changes.count)
        cli_usage_error(&cli, "--what-if workers=N cannot be combined with other changes");
    if (summary->asked_count && print == print_csv)
        cli_usage_error(&cli, "--what-if gives text or JSON, and no CSV");
    if (summary->asked_count && print == summary_print_text)
        return summary_print_what_if;
    if (summary->by_ledger)
        summary->ledger_ranks = summary->per_rank ? SIZE_MAX : MOST_RANKS_LISTED_UNASKED;
    return print;
}

int main(int argc, char **argv)
{
    struct summary summary = {0};
    bool in_parallel = false;
    printer *print = read_options(&summary, &in_parallel, argc, argv);
    const char *path = cli_only_operand(&cli, argc, argv, "trace");
    struct process_group group = process_group_alone;
    if ((in_parallel || ((summary.by_wait || summary.by_message) && launch_is_direct())) &&
        !launch_join(&group))
        return EXIT_DONE;
    summary.group = &group;
    struct trace trace;
    if (process_group_agree(&group, input_open(&trace, path), &trace.failure)) {
        int64_t chosen = input_count_ranks(&cli, &trace, summary.rank_list);
        summary.per_rank |= print == summary_print_json && chosen <= MOST_RANKS_LISTED_UNASKED;
        summary.with_each_rank = summary.per_rank && print != summary_print_text;
        enum wait_effort effort = summary.by_wait || summary.by_message || in_parallel ? WAITS_ALL
                                  : print == print_csv && !summary.by_ledger           ? WAITS_NONE
                                                                             : WAITS_QUICKLY;
        /* Each process has taken its snapshot at another moment. */
        if (trace.is_snapshot || (!in_parallel && trace.facts.ranks < FEWEST_RANKS_SHARED_UNASKED))
            summary.group = &process_group_alone;
        if ((group.rank == 0 || summary.group == &group) &&
            process_group_agree(summary.group, summary_begin(&summary, &trace), &trace.failure) &&
            summary_explain(&summary, effort, (struct replay_observer){0}) && group.rank == 0)
            print(&summary);
        summary_free(&summary);
    }
    trace_close(&trace);
    int status = group.rank == 0 ? cli_finish(&trace.failure) : EXIT_DONE;
    launch_leave();
    return status;
}
