/*
 * This file prints the summary as JSON. It has the facts of the run, and sets the order of the
 * sections that follow them.
 */
#include "tools/summary/summary.h"

enum { JSON_FORMAT_VERSION = 1 };

void summary_json_run(struct sheet *sheet, const struct summary *summary)
{
    struct json *json = sheet->json;
    const struct profile *profile = &summary->profile;
    const struct trace_facts *facts = &profile->facts;
    json_count(json, "format_version", JSON_FORMAT_VERSION);
    json_count(json, "ranks", facts->ranks);
    json_flag(json, "complete", facts->complete);
    json_real(json, "wall_s", facts->runtime_s);
    json_name(json, "command", facts->command);
    json_name(json, "python", facts->python);
    json_name(json, "mpi_library", facts->mpi_library);
    json_name(json, "writer", facts->writer);
    json_name(json, "job_id", facts->job_id);
    json_count(json, "restarts", profile->restarts);
    json_name(json, "flops_note", profile->flops_note);
    json_text(json, "flops_source", wording_flops_source(profile->flops_source));
    json_text(json, "flops_precision", flops_only_precision(profile));
    json_real(json, "model_coverage", profile->model_coverage);
    json_flag(json, "times_are_real", flops_have_real_times(profile));
    json_text(json, "region", summary->region);
    json_open(json, "missing_ranks", '[');
    FOR_EACH (rank, profile->ranks)
        if (rank->state == RANK_MISSING)
            json_count(json, NULL, rank->rank);
    json_close(json, ']');

    json_open(json, "efficiency", '{');
    json_real(json, "load_balance", facts->load_balance);
    json_real(json, "communication", facts->communication_efficiency);
    json_real(json, "parallel", teams_parallel_efficiency(&summary->teams, profile));
    if (summary->teams.list.count) {
        json_real(json, "ranks", facts->parallel_efficiency);
        json_real(json, "workers", teams_efficiency(&summary->teams, profile));
    }
    summary_json_thread_factors(sheet, summary);
    if (summary->by_wait) {
        json_real(json, "serialisation", summary->waits.serialisation);
        json_real(json, "transfer", summary->waits.transfer);
        json_real(json, "ideal_s", summary->waits.ideal_s);
    }
    json_close(json, '}');
    summary_json_cores(sheet, summary);

    const struct function_profile *function = summary->verdict.function;
    json_open(json, "verdict", '{');
    json_count(json, "slowest_rank", profile->slowest ? profile->slowest->rank : TRACE_UNKNOWN);
    json_real(json, "excess_s", summary->verdict.excess_s);
    json_count(json, "function_id", function ? function->id : TRACE_UNKNOWN);
    json_text(json, "function", wording_name_of(function));
    summary_json_user_line(json, "user_line", summary, &summary->verdict_line);
    static const char *const causes[] = {NULL, "more work", "slower", "both"};
    json_text(json, "flops_cause", causes[summary->verdict.work.cause]);
    json_real(json, "work_ratio", summary->verdict.work.work_ratio);
    json_real(json, "speed_ratio", summary->verdict.work.speed_ratio);
    json_close(json, '}');
}

void summary_print_json(const struct summary *summary)
{
    struct json json = {0};
    struct sheet sheet = {.format = SHEET_JSON, .json = &json};
    json_open(&json, NULL, '{');
    summary_json_run(&sheet, summary);
    summary_json_findings(&sheet, summary);
    if (summary->asked_count)
        summary_json_what_if(&sheet, summary);
    summary_print_phases(&sheet, summary);
    summary_print_training(&sheet, summary);
    summary_json_groups(&sheet, summary);
    summary_print_pools(&sheet, summary);
    summary_print_gpu(&sheet, summary);
    if (summary->by_file)
        summary_print_files(&sheet, summary);
    if (summary->by_memory)
        summary_print_memory(&sheet, summary);
    if (summary->by_ledger)
        summary_print_ledger(&sheet, summary);
    summary_print_ranks(&sheet, summary);
    summary_print_functions(&sheet, summary);
    summary_print_named_sums(&sheet, summary);
    if (summary->per_rank)
        summary_print_messages(&sheet, summary);
    if (summary_is_sampled(summary))
        summary_print_samples(&sheet, summary);
    if (summary->by_line)
        summary_print_lines(&sheet, summary);
    if (summary->waits.analysed) {
        summary_print_matching(&sheet, summary);
        summary_print_message_sizes(&sheet, summary);
    }
    if (summary->waits.analysed && summary->by_wait)
        summary_print_waits(&sheet, summary);
    if (summary->roofline)
        summary_print_roofline(&sheet, summary);
    if (summary->tree)
        summary_print_tree(&sheet, summary);
    json_close(&json, '}');
}
