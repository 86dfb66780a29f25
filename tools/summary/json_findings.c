/* This file writes the findings, losses, roles and nodes of the JSON summary. */
#include "analysis/waits/losses.h"
#include "tools/summary/findings/words.h"

#include <math.h>

static void print_library(struct json *json, const struct function_profile *function)
{
    char package[128];
    if (!function || !own_code_package_of(function->file, package, sizeof package)) {
        json_text(json, "library", NULL);
        return;
    }
    json_open(json, "library", '{');
    json_text(json, "package", package);
    json_text(json, "name", function->name);
    json_close(json, '}');
}

static void print_losses(struct sheet *sheet, const struct summary *summary)
{
    static const char *const kinds[LOSS_KIND_COUNT] = {"waiting", "transfer", "waiting_or_transfer",
                                                       "mpi_io", "shorter_ranks"};
    struct losses losses = losses_find(&summary->profile, &summary->waits);
    struct table table = table_begin(sheet, "losses", NULL);
    for (int kind = 0; kind < LOSS_KIND_COUNT; kind++) {
        const struct loss *loss = &losses.by_kind[kind];
        const struct cell cells[] = {
            {CELL_TEXT("kind", kinds[kind])},
            {CELL_SHARE("share", loss->share)},
            {CELL_TEXT("most_in", loss->call ? loss->call->name : NULL)},
        };
        if (loss->share >= 1e-4)
            TABLE_PRINT_ROW(&table, cells);
    }
    table_end(&table);
}

static double since_s(const struct finding *finding)
{
    if (finding->kind != FINDING_SLOWDOWN)
        return NAN;
    return (double)finding->slowdown->change.after.from_ns / 1e9;
}

/* Returns the function or line that gives the finding its `file` and `line`, or NULL. */
static const struct function_profile *place_of(const struct finding *finding)
{
    if (finding->allocating_line)
        return finding->allocating_line;
    if (finding->function)
        return finding->function;
    return finding->line;
}

static void print_finding(struct table *table, const struct summary *summary,
                          const struct finding *finding)
{
    struct finding_text text = summary_word_finding(finding);
    bool of_waits = finding_is_imbalance(finding) || finding->waiters[0];
    const struct function_profile *place = place_of(finding);
    const struct cell cells[] = {
        {CELL_TEXT("kind", summary_word_kind(finding->kind))},
        {CELL_TEXT("evidence", text.evidence)},
        {CELL_TEXT("advice", text.advice)},
        {CELL_TEXT("name", finding->function ? finding->function->name : NULL)},
        PLACE_CELLS(place),
        {CELL_INTEGER("function_id", finding->function ? finding->function->id : TRACE_UNKNOWN)},
        {CELL_INTEGER("call_id", finding->call ? finding->call->id : TRACE_UNKNOWN)},
        {CELL_INTEGER("rank", finding->rank)},
        {CELL_FLAG("uncertain", finding->is_uncertain)},
        {CELL_FLAG("replayed", finding->is_replayed)},
        {CELL_SECONDS("saving_s", finding->saving_s)},
        {CELL_SECONDS("balancing_saves_s", of_waits ? finding->balancing_s : NAN)},
        {CELL_SECONDS("wait_s", of_waits ? finding->wait_s : NAN)},
        {CELL_SECONDS("since_s", since_s(finding))},
    };
    struct json *json = table->sheet->json;
    TABLE_OPEN_ROW(table, NULL, cells);
    print_library(json, finding->library);
    summary_json_user_line(json, "user_line", summary, &finding->cause_line);
    summary_json_user_line(json, "wait_line", summary, &finding->wait_line);
    summary_json_user_line(json, "blocked_line", summary, &finding->blocked_line);
    struct words lines[MOST_FINDING_LINES];
    json_open(json, "lines", '[');
    size_t count = summary_word_finding_lines(summary, finding, lines);
    for (size_t i = 0; i < count; i++)
        json_text(json, NULL, lines[i].text);
    json_close(json, ']');
    table_close_row(table);
}

void summary_json_findings(struct sheet *sheet, const struct summary *summary)
{
    struct json *json = sheet->json;
    const struct roles *roles = &summary->roles;
    json_flag(json, "waits_analysed", summary->waits.analysed);
    const struct replay_sample *sample = &summary->waits.replay.sample;
    if (replay_sample_is_part(sample)) {
        json_open(json, "waits_sample", '{');
        json_count(json, "ranks", sample->ranks ?: summary->profile.facts.ranks);
        json_real(json, "share", sample->stretches.count ? sample->share : 1);
        json_real(json, "until_s", sample->until_ns ? (double)sample->until_ns / 1e9 : NAN);
        json_close(json, '}');
    }
    struct table table = table_begin(sheet, "findings", NULL);
    for (size_t i = 0; i < summary->findings.count; i++)
        print_finding(&table, summary, &summary->findings.list[i]);
    table_end(&table);
    if (summary->findings.slow_core.lost_s) {
        json_open(json, "slow_core", '{');
        json_count(json, "rank", summary->findings.slow_core.rank);
        json_real(json, "speed", summary->findings.slow_core.speed);
        json_real(json, "lost_s", summary->findings.slow_core.lost_s);
        json_close(json, '}');
    }
    summary_print_hot_lines(sheet, summary);
    print_losses(sheet, summary);
    table = table_begin(sheet, "roles", NULL);
    for (const struct role *role = roles->roles; role < roles->roles + roles->count; role++) {
        const struct cell cells[] = {
            {CELL_TEXT("name", role->function->name)},
            {CELL_TEXT("ranks", role->ranks)},
            {CELL_SHARE("load_balance", role->load_balance)},
        };
        TABLE_PRINT_ROW(&table, cells);
    }
    table_end(&table);
    json_open(json, "nodes", '{');
    json_count(json, "count", roles->nodes);
    json_text(json, "slowest", roles->slowest_node);
    json_real(json, "imbalance_between_s", roles->between_nodes_s);
    json_real(json, "imbalance_within_s", roles->within_nodes_s);
    json_close(json, '}');
}
