/* mpyprof-export. */
#include "analysis/timeline/holes.h"
#include "analysis/totals/flops.h"
#include "common/duration.h"
#include "tools/export/export.h"
#include "tools/input.h"
#include "tools/wording.h"

static const struct format {
    const char *name;
    bool (*write)(struct export *);
    bool has_totals, has_samples;
} formats[] = {
    {"perfetto", export_perfetto, false, true}, {"otf2", export_otf2, false, false},
    {"pstats", export_pstats, true, true},      {"speedscope", export_speedscope, true, true},
    {"folded", export_folded, true, true},      {.name = "derived"},
};
#define FORMAT_NAMES "perfetto, otf2, pstats, speedscope, folded or derived"

static const struct cli_option options[] = {
    {'t', "to", "FORMAT", FORMAT_NAMES},
    {'o', "output", "PATH", "a file, or - for standard output; for otf2, a folder"},
    {'r', "ranks", "LIST", "export only these ranks, such as 0-3,64"},
    {'s', "start", "TIME", "begin at this time of the run, such as 2.5s or 300ms"},
    {'e', "end", "TIME", "end at this time of the run"},
    {'p', "per-rank", NULL, "keep the ranks' totals apart; for pstats, PATH is then a folder"},
    {'f', "force", NULL, "replace a file that this command did not write"},
};
static const struct cli cli = {
    "mpyprof-export", "o:", options, COUNT_OF(options),
    "Usage: mpyprof-export --to FORMAT [OPTION]... TRACE -o PATH\n"
    "Write a trace in the format of another viewer.\n"
    "TRACE may also be the spool or the checkpoint of a job that is still running.\n"};

static int64_t read_time_ns(const char *option, const char *value)
{
    /* A bare number is in seconds. */
    char with_unit[64];
    TEXT_SET(with_unit, "%s s", value);
    int64_t ns;
    if (duration_parse(value, &ns) || duration_parse(with_unit, &ns))
        return ns;
    cli_usage_error(&cli, "%s takes a time such as 2.5s or 300ms, not '%s'", option, value);
}

static const struct format *find_format(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcasecmp(name, formats[i].name) == 0)
            return &formats[i];
    cli_usage_error(&cli, "--to takes " FORMAT_NAMES ", not '%s'", name);
}

static bool find_extent(struct export *export)
{
    struct interval run;
    struct interval *wanted = &export->interval;
    profile_extent(&export->profile, &run.from_ns, &run.to_ns);
    export->extent =
        (struct interval){wanted->from_ns > run.from_ns ? wanted->from_ns : run.from_ns,
                          wanted->to_ns < run.to_ns ? wanted->to_ns : run.to_ns};
    return export->extent.from_ns <= export->extent.to_ns ||
           failure_set(&export->profile.trace->failure,
                       "those times lie outside the run, which ends at %s",
                       wording_seconds((double)run.to_ns / 1e9).text);
}

static void say_limits(const struct export *export, const struct format *format)
{
    const struct profile *profile = &export->profile;
    bool whole = true;
    int64_t thinned_events = 0;
    FOR_EACH (rank, profile->ranks) {
        whole &= rank->has_whole_timeline || rank->is_thinned;
        thinned_events += holes_count_events(profile->trace, rank->rank, -1);
    }
    bool has_timeline = !format->has_totals || format->write == export_speedscope;
    if (thinned_events && (has_timeline || !interval_is_all(export->interval)))
        text_say("the timeline was thinned to fit MPYPROF_MAX_TIMELINE, and lacks %s calls",
                 wording_count(thinned_events).text);
    if (!profile->facts.complete)
        text_say("the trace is incomplete; mpyprof-summary says how");
    if (!whole && (!format->has_totals || !interval_is_all(export->interval)))
        text_say("some ranks kept no timeline, or not all of it");
    if (format->has_totals && !interval_is_all(export->interval))
        text_say("within a window, calls too short for the timeline count as their callers' time");
    if (!format->has_totals && profile->has_estimated_calls)
        text_say(
            "tiny calls were switched off, so their counts are estimates and the timeline lacks "
            "them; MPYPROF_OVERHEAD=unlimited watches all");
    if (!format->has_samples && (profile->facts.mode & MODE_SAMPLE))
        text_say("%s takes the timed calls alone, and no samples", format->name);
}

int main(int argc, char **argv)
{
    struct trace trace;
    struct export export = {.output = {&trace, {EXPORT_SIGNATURE}}, .interval = INTERVAL_ALL};
    const struct format *format = NULL;
    const char *rank_list = NULL;
    for (int option; (option = cli_next_option(&cli, argc, argv)) != -1;) {
        format = option == 't' ? find_format(optarg) : format;
        rank_list = option == 'r' ? input_rank_list(&cli, optarg) : rank_list;
        export.path = option == 'o' ? optarg : export.path;
        export.per_rank |= option == 'p';
        export.output.force |= option == 'f';
        if (option == 's')
            export.interval.from_ns = read_time_ns("--start", optarg);
        if (option == 'e')
            export.interval.to_ns = read_time_ns("--end", optarg);
    }
    const char *path = cli_only_operand(&cli, argc, argv, "trace");
    if (!format)
        cli_usage_error(&cli, "name a format with --to: " FORMAT_NAMES);
    if (!export.path || !export.path[0])
        cli_usage_error(&cli, "name the output with -o");
    if (export.interval.from_ns >= export.interval.to_ns)
        cli_usage_error(&cli, "--start must come before --end");
    if (!format->write) {
        if (rank_list || !interval_is_all(export.interval))
            cli_usage_error(&cli, "a derived trace has all ranks and all of the run");
        if (input_open_as_measured(&trace, path))
            export_derived(&export, &trace);
    } else if (input_open(&trace, path)) {
        input_count_ranks(&cli, &trace, rank_list);
        if (profile_compute(&export.profile, &trace, (struct profile_scope){rank_list}) &&
            flops_compute(&export.profile) && find_extent(&export) && format->write(&export))
            say_limits(&export, format);
        profile_free(&export.profile);
    }
    trace_close(&trace);
    return cli_finish(&trace.failure);
}
