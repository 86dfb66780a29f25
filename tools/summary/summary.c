/* This file runs the analyses that were asked for. */
#include "tools/summary/summary.h"

#include "analysis/devices/derived_trace.h"
#include "analysis/waits/between_polls.h"
#include "tools/progress.h"

static bool copy_flops(struct summary *summary)
{
    struct trace trace;
    struct profile other = {0};
    bool well =
        trace_open(&trace, summary->flops_from) && derived_trace_substitute(&trace) &&
        profile_compute(&other, &trace,
                        (struct profile_scope){summary->rank_list, summary->region, true}) &&
        flops_compute(&other) && flops_copy(&summary->profile, &other);
    if (!well)
        failure_set(&summary->profile.trace->failure, "%s", trace.failure.text);
    profile_free(&other);
    trace_close(&trace);
    return well;
}

static bool find_verdict_line(struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    const struct rank_profile *fastest = profile->slowest;
    FOR_EACH (rank, profile->ranks)
        if (fastest && rank->useful_s < fastest->useful_s)
            fastest = rank;
    if (summary->verdict.function && fastest)
        summary->verdict_line =
            user_lines_first(summary->user_lines, profile->slowest->rank, fastest->rank,
                             user_lines_beneath_function, summary->verdict.function);
    return !profile->trace->failure.text[0];
}

/* Makes all that rests on the ranks' divisions of time. */
static bool sum_ledger(struct summary *summary)
{
    if (!ledger_compute(&summary->ledger, summary->user_lines, &summary->phases,
                        summary->ledger_ranks))
        return false;
    hot_lines_find(&summary->hot_lines, summary->user_lines, &summary->ledger, &summary->pools);
    if (summary_is_sampled(summary) &&
        !time_split_compute(&summary->split, &summary->profile, &summary->ledger))
        return false;
    return find_verdict_line(summary);
}

static bool find_lines(struct summary *summary)
{
    const struct profile *profile = &summary->profile;
    if (!(summary->user_lines = malloc(sizeof *summary->user_lines)))
        return trace_out_of_memory(profile->trace);
    user_lines_open(summary->user_lines, profile);
    return pools_find(&summary->pools, &summary->teams, summary->user_lines) && sum_ledger(summary);
}

/* Finds the lines' totals, the verdict, the roles and the phases. */
static bool find_structure(struct summary *summary)
{
    struct profile *profile = &summary->profile;
    bool needs_lines = summary->by_line || summary_is_sampled(summary);
    if (needs_lines && !lines_compute(&summary->lines, profile, summary->with_each_rank))
        return false;
    return named_sums_of_tracks(&summary->tracks, profile) &&
           verdict_find(&summary->verdict, profile) &&
           roles_find(&summary->roles, profile, summary->region, &summary->verdict) &&
           phases_find(&summary->phases, profile) && training_find(&summary->training, profile);
}

/* Finds the use of GPUs, threads, cores, files and memory. */
static bool find_resources(struct summary *summary)
{
    struct profile *profile = &summary->profile;
    bool files_by_rank = summary->by_file && summary->with_each_rank;
    bool memory_by_rank = summary->by_memory && summary->with_each_rank;
    return gpu_find(&summary->gpu, profile) &&
           thread_use_find(&summary->threads, &summary->teams, profile) &&
           cores_find(&summary->cores, profile, &summary->threads) &&
           file_use_find(&summary->files, profile, summary->by_file, files_by_rank) &&
           memory_use_find(&summary->memory, profile, summary->by_memory, memory_by_rank);
}

/* Finds the user's lines, and all that is told by them. */
static bool find_by_lines(struct summary *summary)
{
    struct profile *profile = &summary->profile;
    return find_lines(summary) && wait_for_graph_find(&summary->wait_for_graph, profile) &&
           slowdown_find(&summary->slowdown, &summary->phases.step_times, summary->user_lines) &&
           python_threads_find(&summary->python_threads, &summary->teams, summary->user_lines,
                               &summary->phases) &&
           predictions_plan(&summary->changes, profile, &summary->user_lines->own,
                            &summary->hot_lines);
}

bool summary_begin(struct summary *summary, struct trace *trace)
{
    struct profile *profile = &summary->profile;
    bool prints = summary->group->rank == 0;
    struct profile_scope scope = {summary->rank_list, summary->region,
                                  prints && summary->with_each_rank};
    bool well = profile_compute(profile, trace, scope) && flops_compute(profile);
    if (!well || !prints)
        return well;
    if (summary->flops_from && !copy_flops(summary))
        return false;
    if (!find_structure(summary) || !find_resources(summary) || !find_by_lines(summary))
        return false;
    if (summary->tree)
        return call_paths_merge(&summary->paths, profile, INTERVAL_ALL);
    return true;
}

static int by_busy_time(const void *left, const void *right, void *context)
{
    const struct function_profile *a = *(struct function_profile *const *)left;
    const struct function_profile *b = *(struct function_profile *const *)right;
    const double *idle_shares = context;
    return ORDER(b->exclusive_max_s * (1 - idle_shares[b->id]),
                 a->exclusive_max_s * (1 - idle_shares[a->id]))
               ?: ORDER(a->id, b->id);
}

/* The analyses rely on the order by exclusive time, so this must come after them. */
static void list_idle_functions_last(struct summary *summary)
{
    struct profile *profile = &summary->profile;
    if (summary->phases.idle_shares && profile->ranked.count)
        qsort_r(profile->ranked.items, profile->ranked.count, sizeof(struct function_profile *),
                by_busy_time, summary->phases.idle_shares);
}

/* The verdict and the roles rest on the ranks' useful times, which waiting between polls lowers. */
static bool settle_polling(struct summary *summary)
{
    struct profile *profile = &summary->profile;
    if (!between_polls_settle(profile, &summary->waits))
        return true;
    roles_free(&summary->roles);
    summary->roles = (struct roles){0};
    summary->verdict_line = (struct user_line){0};
    return verdict_find(&summary->verdict, profile) &&
           roles_find(&summary->roles, profile, summary->region, &summary->verdict) &&
           sum_ledger(summary);
}

static bool make_findings(struct summary *summary)
{
    struct evidence evidence = {.profile = &summary->profile,
                                .waits = &summary->waits,
                                .roles = &summary->roles,
                                .phases = &summary->phases,
                                .lines = summary->user_lines,
                                .training = &summary->training,
                                .gpu = &summary->gpu,
                                .files = &summary->files,
                                .memory = &summary->memory,
                                .pools = &summary->pools,
                                .slowdown = &summary->slowdown,
                                .python_threads = &summary->python_threads,
                                .threads = &summary->threads,
                                .cores = &summary->cores};
    return findings_make(&summary->findings, &evidence);
}

bool summary_explain(struct summary *summary, enum wait_effort effort,
                     struct replay_observer observer)
{
    const struct process_group *group = summary->group;
    observer.progress = NULL;
    if (group->rank == 0) {
        progress_begin("replaying the run");
        observer.progress = progress_show;
    }
    group->broadcast(group, &summary->changes, sizeof summary->changes, 0);
    summary->waits.replay.changes = summary->changes.count ? &summary->changes : NULL;
    bool well = true;
    if (effort != WAITS_NONE)
        well = waits_compute(&summary->waits, &summary->profile, group, &observer, effort);
    if (well && group->rank == 0)
        well = settle_polling(summary) && make_findings(summary);
    progress_end();
    list_idle_functions_last(summary);
    return well;
}

void summary_free(struct summary *summary)
{
    if (summary->user_lines)
        user_lines_close(summary->user_lines);
    free(summary->user_lines);
    wait_for_graph_free(&summary->wait_for_graph);
    free(summary->paths.items);
    free(summary->split.libraries.items);
    named_sums_free(&summary->tracks);
    python_threads_free(&summary->python_threads);
    waits_free(&summary->waits);
    pools_free(&summary->pools);
    teams_free(&summary->teams);
    free(summary->training.by_rank);
    file_use_free(&summary->files);
    memory_use_free(&summary->memory);
    gpu_free(&summary->gpu);
    thread_use_free(&summary->threads);
    cores_free(&summary->cores);
    ledger_free(&summary->ledger);
    phases_free(&summary->phases);
    roles_free(&summary->roles);
    lines_free(&summary->lines);
    profile_free(&summary->profile);
}
