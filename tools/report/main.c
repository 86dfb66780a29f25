/* mpyprof-report. */
#include "analysis/waits/line_gains.h"
#include "tools/input.h"
#include "tools/output.h"
#include "tools/page/page.h"
#include "tools/page/source_view.h"
#include "tools/report/report.h"
#include "tools/summary/findings/manual.h"
#include "tools/summary/findings/words.h"
#include "tools/wording.h"

#define LEAST_IDLE_SHARE 0.75 /* of a function's time, for it to be drawn as idle */
enum { MOST_ROWS = 2000, LABEL_COLUMNS = 120 };

static const char page[] = {
#include "tools/report/page.inc"
};

static const struct cli_option options[] = {
    {'o', "output", "FILE", "where to write, or - for standard output"},
    {'r', "ranks", "LIST", "look only at these ranks, such as 0-3,64"},
    {'w', "waits", NULL, "analyse waits however large the trace is"},
    {'F', "flops-from", "TRACE", "take FLOP counts from another run, such as an emulated one"},
    {'f', "force", NULL, "replace a file that this command did not write"},
};
static const struct cli cli = {
    "mpyprof-report", "o:", options, COUNT_OF(options),
    "Usage: mpyprof-report [OPTION]... TRACE -o FILE.html\n"
    "Write one page that shows the findings beside your source, with a timeline and charts.\n"
    "The page needs no network.\n"
    "TRACE may also be the spool or the checkpoint of a job that is still running.\n"};

static bool has_events(const struct rank_profile *rank)
{
    return rank->timeline_events > 0;
}

/* From among those with a timeline, if any has one, and always the slowest. */
static bool choose_ranks(struct report *report)
{
    const struct profile *profile = &report->summary.profile;
    size_t with_events = 0;
    FOR_EACH (rank, profile->ranks)
        with_events += has_events(rank);
    size_t places = REPORT_MOST_RANKS_SHOWN;
    if ((with_events ?: profile->ranks.count) > places)
        places -= 1 + MOST_SHOWN_FINDINGS;
    rank_sample sample = {0};
    bool well = profile_choose_ranks(&sample, profile, places, with_events ? has_events : NULL);
    FOR_EACH (chosen, sample)
        report->shown[chosen->rank->rank] = true;
    if (profile->slowest)
        report->shown[profile->slowest->rank] = true;
    free(sample.items);
    return well;
}

static bool analyse_lines(struct report *report)
{
    struct summary *summary = &report->summary;
    struct user_lines *lines = summary->user_lines;
    report->uses = time_uses_of_functions(lines);
    return report->uses &&
           line_grid_compute(&report->grid, lines, &summary->phases, &summary->pools) &&
           line_causes_find(&report->causes, &summary->waits, &report->grid, lines) &&
           line_gains_find(report->gains_s, &report->grid, &summary->profile, &summary->waits,
                           &summary->hot_lines, &summary->pools);
}

static bool analyse(struct report *report, struct trace *trace)
{
    struct summary *summary = &report->summary;
    if (!summary_begin(summary, trace))
        return false;
    report->shown = calloc((size_t)trace->facts.ranks, sizeof(bool));
    report->mentioned = calloc(summary->profile.function_rows.count + 1, sizeof(bool));
    if (!report->shown || !report->mentioned)
        return trace_out_of_memory(trace);
    if (!choose_ranks(report))
        return false;
    enum wait_effort effort = summary->by_wait ? WAITS_ALL : WAITS_PATIENTLY;
    summary->by_wait = true;
    if (!flows_open(&report->flows, &summary->profile, report->shown) ||
        !summary_explain(summary, effort, flows_observer(&report->flows)))
        return false;
    for (size_t i = 0; i < findings_shown(&summary->findings); i++)
        if (summary->findings.list[i].rank >= 0)
            report->shown[summary->findings.list[i].rank] = true;
    return (!report->flows.out_of_memory || trace_out_of_memory(trace)) &&
           report_choose_paths(report) && analyse_lines(report);
}

static void print_finding_line(struct table *table, const struct summary *summary,
                               const struct user_line *line, const char *callee, const char *role)
{
    const char *blank = line->time_s > 0 ? NULL : "";
    struct words label = summary_word_line_on(table->sheet, summary, line, callee, 0);
    const struct cell cells[] = {
        {CELL_WORDS(label.text), .heading = "line"},
        {CELL_FIGURE(role), .heading = ""},
        {CELL_SECONDS(NULL, line->time_s), .heading = "time", .is_estimate = true, .words = blank},
        {CELL_INTEGER(NULL, line->rank), .heading = "rank", .words = blank},
    };
    TABLE_PRINT_ROW(table, cells);
}

/* The list has a list of blocks for each finding. */
static void print_finding_lines(struct sheet *sheet, const struct summary *summary)
{
    for (size_t i = 0; i < summary->findings.count; i++) {
        const struct finding *finding = &summary->findings.list[i];
        const struct user_line *cause = &finding->cause_line;
        const struct user_line *blocked = &finding->blocked_line;
        struct user_line wait = {.site = finding->wait_line.site};
        json_open(sheet->page, NULL, '[');
        struct table table = table_begin(sheet, NULL, NULL);
        if (cause->site)
            print_finding_line(&table, summary, cause, summary_word_callee(cause).text,
                               "the cause");
        if (blocked->site && blocked->site != cause->site)
            print_finding_line(&table, summary, blocked, summary_word_callee(blocked).text,
                               "blocked here");
        if (wait.site && !finding_is_of_calls(finding))
            print_finding_line(&table, summary, &wait,
                               summary_word_call(&wait, finding->call, finding->line).text,
                               "the others wait here");
        table_end(&table);
        json_close(sheet->page, ']');
    }
}

/* The sentences and tables of the summary's sections, each under its place in the page. */
static void print_blocks(struct report *report)
{
    const struct summary *summary = &report->summary;
    const struct {
        const char *place;
        summary_section *print;
        bool is_absent;
    } sections[] = {
        {"finding-lines", print_finding_lines},
        {"verdict", summary_print_verdict},
        {"training", summary_print_training},
        {"pools", summary_print_pools},
        {"gpu", summary_print_gpu},
        {"hot-lines", summary_print_hot_lines},
        {"ranks", summary_print_ranks},
        {"functions", summary_print_functions},
        {"calls", summary_print_mpi_calls},
        {"message-sizes", summary_print_message_sizes},
        {"files", summary_print_files, !summary->files.files.count},
        {"memory", summary_print_memory, !summary->profile.trace->rows[TABLE_MEMORY]},
        {"tracks", summary_print_named_sums},
        {"notes", summary_print_notes},
    };
    struct sheet sheet = {.format = SHEET_PAGE, .page = &report->json};
    json_open(sheet.page, "blocks", '{');
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        json_open(sheet.page, sections[i].place, '[');
        if (!sections[i].is_absent)
            sections[i].print(&sheet, summary);
        json_close(sheet.page, ']');
    }
    json_open(sheet.page, "waits", '[');
    if (summary->waits.sites.count)
        report_print_waits(&sheet, report);
    json_close(sheet.page, ']');
    json_close(sheet.page, '}');
}

/* The samples see only what runs beneath the program's own lines, so the pools tell the rest. */
static struct function_uses uses_of(const struct report *report,
                                    const struct function_profile *function)
{
    const struct summary *summary = &report->summary;
    const double *idle_shares = summary->phases.idle_shares;
    if (map_get(&summary->pools.waiting_functions, (uint64_t)function->id) ||
        (idle_shares && idle_shares[function->id] > LEAST_IDLE_SHARE))
        return (struct function_uses){.on_main_thread = USE_WAITING, .elsewhere = USE_SPARE};
    return report->uses[function->id];
}

static void print_functions(struct report *report)
{
    struct json *json = &report->json;
    const struct profile *profile = &report->summary.profile;
    json_open(json, "functions", '[');
    for (const struct function_profile *function = profile->functions;
         function < profile->functions + profile->function_rows.count; function++) {
        if (!report->mentioned[function->id])
            continue;
        json_open(json, NULL, '{');
        json_count(json, "id", function->id);
        json_text(json, "label",
                  function->is_import ? "imports" : wording_function(function, LABEL_COLUMNS).text);
        json_text(json, "kind",
                  function->is_import ? "import" : function_kind(function->kind)->name);
        json_flag(json, "communicates", function_communicates(function));
        json_flag(json, "starts_up", function->is_import || (function->traits & TRAIT_STARTS_JOB));
        struct function_uses uses = uses_of(report, function);
        json_text(json, "use", time_use_name(uses.on_main_thread));
        json_text(json, "use_elsewhere", time_use_name(uses.elsewhere));
        json_flag(json, "estimated", function_time_is_estimate(function));
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void print_memory_curves(struct report *report)
{
    const struct summary *summary = &report->summary;
    if (!summary->profile.trace->rows[TABLE_MEMORY])
        return;
    json_open(&report->json, "memory_curves", '[');
    FOR_EACH (rank, summary->profile.ranks)
        if (report->shown[rank->rank] || rank == summary->memory.largest)
            summary_json_memory_curve(&report->json, &summary->profile, rank->rank);
    json_close(&report->json, ']');
}

static void print_source(struct report *report)
{
    const struct summary *summary = &report->summary;
    bool knows_waits = summary->waits.analysed && summary->profile.trace->rows[TABLE_TIMELINE];
    struct source_view view = {.lines = summary->user_lines,
                               .grid = &report->grid,
                               .causes = knows_waits ? &report->causes : NULL,
                               .gains_s = report->gains_s,
                               .views_on_page = 1};
    source_view_print(&report->json, &view);
}

/* Each finding's card has a headline saving, and the manual's section on its kind. */
static void print_cards(struct json *json, const struct findings *findings)
{
    json_open(json, "cards", '[');
    for (size_t i = 0; i < findings->count; i++) {
        json_open(json, NULL, '{');
        json_real(json, "saving_s", summary_advised_saving_s(&findings->list[i]));
        manual_json_section(json, "manual", findings->list[i].kind);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void print_page(struct report *report)
{
    struct json *json = &report->json;
    const struct summary *summary = &report->summary;
    struct sheet sheet = {.format = SHEET_JSON, .json = json};
    page_begin(json, page);
    summary_json_run(&sheet, summary);
    json_count(json, "start_unix_ms", summary->profile.facts.start_unix_ns / 1000000);
    json_name(json, "rank_list", summary->rank_list);
    json_text(json, "comm_name", summary_comm_name(&summary->profile));
    print_blocks(report);
    summary_json_findings(&sheet, summary);
    print_cards(json, &summary->findings);
    summary_print_phases(&sheet, summary);
    summary_print_lines(&sheet, summary);
    summary_print_roofline(&sheet, summary);
    print_memory_curves(report);
    report_print_paths(report);
    report_print_timelines(report);
    report_print_flows(report);
    report_print_heat(report);
    report_print_matrix(report);
    print_source(report);
    print_functions(report);
    page_end(json, page);
}

int main(int argc, char **argv)
{
    struct trace trace;
    struct report report = {
        {.tree = true, .by_line = true, .group = &process_group_alone, .most_rows = MOST_ROWS}};
    struct output output = {&trace, {"<meta name=\"generator\" content=\"mpyprof-report\">"}};
    const char *path = NULL;
    for (int option; (option = cli_next_option(&cli, argc, argv)) != -1;) {
        path = option == 'o' ? optarg : path;
        output.force |= option == 'f';
        report.summary.by_wait |= option == 'w';
        if (option == 'F')
            report.summary.flops_from = optarg;
        if (option == 'r')
            report.summary.rank_list = input_rank_list(&cli, optarg);
    }
    const char *trace_path = cli_only_operand(&cli, argc, argv, "trace");
    if (!path || !path[0])
        cli_usage_error(&cli, "name the page with -o");
    if (input_open(&trace, trace_path) &&
        input_count_ranks(&cli, &trace, report.summary.rank_list) && output_open(&output, path)) {
        if (analyse(&report, &trace))
            print_page(&report);
        output_close(&output);
        summary_free(&report.summary);
        flows_free(&report.flows);
        line_causes_free(&report.causes);
        line_grid_free(&report.grid);
    }
    void *all[] = {report.shown, report.mentioned, report.drawn_as, report.is_drawn, report.uses};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        free(all[i]);
    trace_close(&trace);
    return cli_finish(&trace.failure);
}
