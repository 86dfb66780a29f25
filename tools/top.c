/* mpyprof-top: takes a quick snapshot of a job, and shows its pace and where its ranks are. */
#include "analysis/lines/recent_lines.h"
#include "tools/cli.h"
#include "tools/progress.h"
#include "tools/snapshot.h"
#include "tools/summary/summary.h"
#include "tools/wait_for_text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
    REFRESH_S = 2,
    RECENT_S = 60,
    REST_OVER_WORK = 10, /* so that it takes little from a job whose node it shares */
    LINES_ON_SCREEN = 3,
    SHARES_COLUMNS = 26,
};

#define LEAST_SHARE 0.01 /* of a rank's time, for a line to be listed */

static const struct cli_option options[] = {
    {'1', "once", NULL, "print once, rather than every few seconds"},
};
static const struct cli cli = {
    "mpyprof-top", "", options, COUNT_OF(options),
    "Usage: mpyprof-top [--once] DIR\n"
    "Show how a running job is doing, and where every rank is, without disturbing it.\n"
    "DIR is the job's spool or checkpoint, or a folder that holds one.\n"};

static void print_memory(const struct profile *profile)
{
    int64_t least = -1;
    int64_t least_bytes = INT64_MAX;
    int64_t most = -1;
    int64_t most_bytes = 0;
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

static void print_pace(const struct summary *summary, const struct recent_lines *recent,
                       int64_t since_ns)
{
    const struct phases *phases = &summary->phases;
    double step_s = step_times_mean_since_s(&phases->step_times, since_ns);
    printf("Parallel efficiency %s so far.",
           wording_percent(teams_parallel_efficiency(&summary->teams, &summary->profile)).text);
    if (!isnan(recent->useful_share))
        printf(" In the last minute, the ranks spent ~%.0f%% of their time outside %s.",
               100 * recent->useful_share, summary_comm_name(&summary->profile));
    putchar('\n');
    if (!isnan(step_s))
        printf("Steps: %" PRId64 " so far, and %.3g a second in the last minute (%s each).\n",
               phases->steps, 1 / step_s, wording_seconds(step_s).text);
    else if (phases->steps)
        printf("Steps: %" PRId64 " so far, and none was timed in the last minute.\n",
               phases->steps);
    else
        puts("Steps: no main loop has been found.");
}

static void print_slowdown(const struct summary *summary)
{
    const struct slowdown *slowdown = &summary->slowdown;
    if (slowdown->cause == SLOWDOWN_NONE)
        return;
    summary_print_wrapped("", summary_word_slowdown(slowdown).evidence);
    if (slowdown->line.site)
        printf("  %s\n", summary_word_line(summary, &slowdown->line, "", "", 2).text);
}

static void print_recent_lines(const struct summary *summary, const struct recent_lines *recent,
                               size_t most)
{
    if (recent->count)
        printf("\n%7s %7s %8s  hottest lines of the last minute (estimated from samples)\n",
               "~mean", "~max", "on rank");
    for (size_t i = 0;
         i < recent->count && i < most && recent->list[i].largest_share >= LEAST_SHARE; i++) {
        const struct recent_line *hot = &recent->list[i];
        printf("%6.0f%% %6.0f%% %8" PRId64 "  %s\n", 100 * hot->share, 100 * hot->largest_share,
               hot->line.rank, summary_word_line(summary, &hot->line, "", "", SHARES_COLUMNS).text);
    }
}

static void print_snapshot(const struct summary *summary, bool on_screen)
{
    const struct profile *profile = &summary->profile;
    const struct wait_for_graph *graph = &summary->wait_for_graph;
    int64_t from_ns;
    int64_t to_ns;
    profile_extent(profile, &from_ns, &to_ns);
    int64_t since_ns = to_ns - RECENT_S * INT64_C(1000000000);
    struct recent_lines recent;
    if (!recent_lines_find(&recent, summary->user_lines, since_ns))
        return;
    if (on_screen)
        fputs("\033[H\033[2J", stdout);
    printf("%" PRId64 " rank%s", profile->facts.ranks, profile->facts.ranks == 1 ? "" : "s");
    if (graph->age_s >= REFRESH_S)
        printf(", as of %s ago", wording_seconds(graph->age_s).text);
    printf(": %s\n", wording_fit(profile->facts.command, 64).text);
    print_memory(profile);
    print_pace(summary, &recent, since_ns);
    print_slowdown(summary);
    print_recent_lines(summary, &recent, on_screen ? LINES_ON_SCREEN : MOST_RECENT_LINES);
    putchar('\n');
    struct wait_for_limits limits = {
        .groups = SIZE_MAX, .frames = 64, .ranks_in_group = SIZE_MAX, .children = SIZE_MAX};
    if (on_screen)
        limits =
            (struct wait_for_limits){.groups = 6, .frames = 6, .ranks_in_group = 4, .children = 3};
    wait_for_graph_print(graph, profile, limits);
}

static bool show(const char *folder, bool on_screen, struct failure *failure)
{
    struct trace trace;
    struct summary summary = {.group = &process_group_alone};
    bool well = snapshot_open(&trace, folder, SNAPSHOT_QUICK) && summary_begin(&summary, &trace);
    progress_end();
    if (well)
        print_snapshot(&summary, on_screen);
    summary_free(&summary);
    trace_close(&trace);
    if (trace.failure.text[0])
        failure_set(failure, "%s", trace.failure.text);
    return !failure->text[0] && fflush(stdout) == 0;
}

static void rest(void)
{
    static clock_t worked;
    double work_s = (double)(clock() - worked) / CLOCKS_PER_SEC;
    worked = clock();
    sleep((unsigned)fmax(REST_OVER_WORK * work_s, REFRESH_S));
}

int main(int argc, char **argv)
{
    bool once = false;
    while (cli_next_option(&cli, argc, argv) != -1)
        once = true;
    const char *folder = cli_only_operand(&cli, argc, argv, "folder");
    progress_begin("reading the job");
    struct failure failure = {""};
    struct failure job_ended = {""};
    bool on_screen = !once && isatty(STDOUT_FILENO);
    if (show(folder, on_screen, &failure) && !once) {
        do
            rest();
        while (putchar('\n') != EOF && show(folder, on_screen, &job_ended));
        text_say("the job has ended: %s", job_ended.text);
    }
    return cli_finish(&failure);
}
