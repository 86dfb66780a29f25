/* mpyprof-diff. */
#include "analysis/totals/flops.h"
#include "tools/diff/diff.h"
#include "tools/input.h"
#include "tools/progress.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define NEEDS_TWO_WIDTHS "--predict needs runs of one program with two or more numbers of ranks"

struct request {
    ARRAY(const char *) paths;
    size_t before_count;
    const char *region;
    double limit_pct;
    int64_t predicted_ranks; /* or 0 */
    const char *html_file;   /* or NULL */
    bool as_json, is_weak, force;
};

static const struct cli_option options[] = {
    {'v', "vs", NULL, "compare the traces before this word with those after it"},
    {'f', "fail-above", "PCT", "exit with 1 if the runtime clearly grew by more than PCT percent"},
    {'R', "region", "NAME", "look only within this region or function"},
    {'w', "weak", NULL, "assume that the work grows with the ranks (weak scaling)"},
    {'p', "predict", "N", "estimate the runtime on N ranks, from runs on two or more rank counts"},
    {'n', "top", "N", "list N functions or lines"},
    {'j', "json", NULL, "print everything as JSON"},
    {'H', "html", "FILE", "write a page with charts and your source, and print nothing"},
    {'F', "force", NULL, "with --html, replace a file that this command did not write"},
};
static const struct cli cli = {
    "mpyprof-diff", "-", options, COUNT_OF(options),
    "Usage: mpyprof-diff [OPTION]... BEFORE... --vs AFTER...\n"
    "   or: mpyprof-diff [OPTION]... TRACE...\n"
    "Say what grew and what shrank between runs, and what is only noise. Runs with different\n"
    "numbers of ranks give a scaling table, and need no second side.\n"
    "A trace may also be the spool or the checkpoint of a job that is still running.\n"};

static double read_percentage(const char *value)
{
    char *end;
    double number = strtod(value, &end);
    if (end == value || end[*end == '%'] || !(number >= 0) || isinf(number))
        cli_usage_error(&cli, "--fail-above takes a percentage such as 5, not '%s'", value);
    return number;
}

static void read_options(struct request *request, struct diff *diff, int argc, char **argv)
{
    size_t separators = 0;
    if (!ARRAY_RESERVE(request->paths, (size_t)argc) || !request->paths.items)
        exit(EXIT_FAILED);
    for (int option; (option = cli_next_option(&cli, argc, argv)) != -1;) {
        if (option == CLI_OPERAND)
            request->paths.items[request->paths.count++] = optarg;
        separators += option == 'v';
        request->before_count = option == 'v' ? request->paths.count : request->before_count;
        request->limit_pct = option == 'f' ? read_percentage(optarg) : request->limit_pct;
        request->region = option == 'R' ? optarg : request->region;
        request->is_weak |= option == 'w';
        request->as_json |= option == 'j';
        request->force |= option == 'F';
        if (option == 'H')
            request->html_file = optarg;
        if (option == 'p')
            request->predicted_ranks = cli_positive_number(&cli, "--predict", optarg);
        if (option == 'n')
            diff->top = (size_t)cli_positive_number(&cli, "--top", optarg);
    }
    while (optind < argc)
        request->paths.items[request->paths.count++] = argv[optind++];
    if (request->html_file && !request->html_file[0])
        cli_usage_error(&cli, "--html takes the name of a file, or - for standard output");
    if (request->html_file && request->as_json)
        cli_usage_error(&cli, "choose either --html or --json");
    if (request->predicted_ranks && request->paths.count < 2)
        cli_usage_error(&cli, NEEDS_TWO_WIDTHS);
    if (separators > 1 || request->paths.count < 2 ||
        (separators && (!request->before_count || request->before_count == request->paths.count)))
        cli_usage_error(&cli, "name one or more traces on each side of one --vs");
    request->before_count = separators ? request->before_count : request->paths.count;
}

/* Time without a core looks like work that does not shrink. */
static void warn_of_crowding(const struct profile *profile)
{
    const double notable_share = 0.1;
    const struct rank_profile *rank = profile->slowest;
    if (rank && rank->all_descheduled_s > notable_share * rank->wall_s)
        text_say("in %s, rank %" PRId64 " had no core for %.0f%% of its time, which distorts the "
                 "prediction",
                 profile->trace->path, rank->rank, 100 * rank->all_descheduled_s / rank->wall_s);
}

static bool can_compare(struct trace *trace, const struct profile *profile,
                        const struct request *request)
{
    static int64_t first_mode = -1;
    static bool has_warned;
    if (!flops_have_real_times(profile))
        return failure_set(&trace->failure, "%s was emulated, and its times mean nothing",
                           trace->path);
    if (!profile->facts.complete && !isnan(request->limit_pct))
        return failure_set(&trace->failure,
                           "%s is incomplete, so its runtime cannot pass --fail-above",
                           trace->path);
    if (!profile->facts.complete && request->predicted_ranks)
        return failure_set(&trace->failure, "%s is incomplete, so nothing can be predicted from it",
                           trace->path);
    if (!profile->facts.complete)
        text_say("%s is incomplete: its times cover only part of the run", trace->path);
    if (request->predicted_ranks)
        warn_of_crowding(profile);
    first_mode = first_mode < 0 ? profile->facts.mode : first_mode;
    if (profile->facts.mode != first_mode && !has_warned)
        text_say("%s was recorded in another MPYPROF_MODE, so its functions' times differ in kind",
                 trace->path);
    has_warned |= profile->facts.mode != first_mode;
    return true;
}

static bool read_runs(struct diff *diff, const struct request *request, struct failure *failure)
{
    for (size_t i = 0; i < request->paths.count && !failure->text[0]; i++) {
        struct trace trace;
        struct profile profile = {0};
        progress_show((double)i / (double)request->paths.count);
        if (input_open(&trace, request->paths.items[i]) &&
            profile_compute(&profile, &trace, (struct profile_scope){NULL, request->region}) &&
            flops_compute(&profile) && can_compare(&trace, &profile, request))
            runs_add(&diff->runs, &profile, i >= request->before_count);
        *failure = trace.failure;
        profile_free(&profile);
        trace_close(&trace);
    }
    progress_end();
    return !failure->text[0];
}

/* Sides that share a number of ranks are two programs, and each scales in its own way. */
static bool compare(struct diff *diff, bool is_weak)
{
    const struct runs *runs = &diff->runs;
    bool well = true;
    for (int64_t ranks = 0; well && (ranks = runs_next_size(runs, SIDE_BEFORE, ranks));)
        if (runs_next_size(runs, SIDE_AFTER, ranks - 1) == ranks)
            well = ARRAY_PUSH(diff->comparisons, (struct changes){0}) &&
                   changes_find(&diff->comparisons.items[diff->comparisons.count - 1], runs, ranks);
    for (enum sides sides = SIDE_BEFORE; sides <= SIDE_BOTH && well; sides++) {
        if ((sides == SIDE_BOTH) == (diff->comparisons.count > 0) ||
            !runs_next_size(runs, sides, runs_next_size(runs, sides, 0)))
            continue;
        struct scaling_study *study = &diff->studies[diff->scaling_count++];
        study->scaling = (struct scaling){sides, is_weak};
        well = scaling_find(&study->scaling, runs) &&
               lost_scaling_find(&study->lost, &study->scaling, runs);
    }
    return well;
}

static bool predict(struct diff *diff, int64_t ranks, struct failure *failure)
{
    if (!ranks)
        return true;
    if (!diff->scaling_count)
        cli_usage_error(&cli, NEEDS_TWO_WIDTHS);
    for (size_t i = 0; i < diff->scaling_count; i++) {
        struct scaling_study *study = &diff->studies[i];
        if (!prediction_make(&study->prediction, &study->scaling, &diff->runs, ranks, failure))
            return false;
    }
    return true;
}

static void apply_gate(const struct diff *diff, double limit_pct, struct failure *failure)
{
    FOR_EACH (changes, diff->comparisons) {
        const struct change *runtime = &changes->figures[FIGURE_RUNTIME];
        if (changes_exceed(changes, limit_pct / 100))
            failure_set(failure,
                        "the runtime on %" PRId64 " rank%s grew by %.1f%%, which is above %g%%",
                        changes->ranks, changes->ranks == 1 ? "" : "s",
                        100 * change_size(runtime) / runtime->shift.before, limit_pct);
    }
}

static void print_result(const struct diff *diff, const struct request *request,
                         struct failure *failure)
{
    struct html_request html = {.file = request->html_file,
                                .force = request->force,
                                .paths = request->paths.items,
                                .region = request->region};
    if (html.file)
        diff_write_html(diff, &html, failure);
    else
        diff_print(diff, request->as_json);
}

int main(int argc, char **argv)
{
    struct request request = {.limit_pct = NAN};
    struct diff diff = {0};
    struct failure failure = {""};
    read_options(&request, &diff, argc, argv);
    if (read_runs(&diff, &request, &failure) &&
        (compare(&diff, request.is_weak) || failure_set(&failure, "not enough memory")) &&
        predict(&diff, request.predicted_ranks, &failure)) {
        if (!diff.comparisons.count && !diff.scaling_count)
            cli_usage_error(
                &cli, "these runs all have the same number of ranks: put --vs between the sides");
        if (!diff.comparisons.count && !isnan(request.limit_pct))
            cli_usage_error(&cli,
                            "--fail-above needs runs with the same number of ranks on both sides");
        print_result(&diff, &request, &failure);
        fflush(stdout);
        apply_gate(&diff, request.limit_pct, &failure);
    }
    for (size_t i = 0; i < diff.comparisons.count; i++)
        free(diff.comparisons.items[i].functions.items);
    for (size_t i = 0; i < diff.scaling_count; i++) {
        scaling_free(&diff.studies[i].scaling);
        free(diff.studies[i].lost.lines.items);
    }
    free(diff.comparisons.items);
    free(request.paths.items);
    runs_free(&diff.runs);
    return cli_finish(&failure);
}
