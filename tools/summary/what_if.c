/* This file prints the answer to --what-if, as text and as JSON. */
#include "analysis/workers/pool_savings.h"
#include "tools/summary/summary.h"

#include <math.h>
#include <stdio.h>

static double scenario_saving_s(const struct summary *summary, int scenario)
{
    if (!summary->waits.analysed)
        return NAN;
    return predictions_saving_s(&summary->waits.replay, &summary->profile, scenario);
}

double summary_gain_s(const struct summary *summary, const struct hot_line *hot)
{
    if (hot->planned < 0)
        return NAN;
    return scenario_saving_s(summary, SCENARIO_OF_FIRST_LINE + hot->planned);
}

static double asked_saving_s(const struct summary *summary)
{
    if (!summary->asked_workers)
        return scenario_saving_s(summary, SCENARIO_OF_USER);
    if (!summary->profile.facts.complete)
        return NAN;
    return pool_savings_s(&summary->pools, &summary->profile,
                          (struct task_change){.workers = summary->asked_workers});
}

static const char *refusal_of_workers(const struct summary *summary)
{
    if (!summary->profile.facts.complete)
        return "the run did not finish";
    if (isnan(asked_saving_s(summary)))
        return "no pool's tasks were recorded";
    return NULL;
}

static const char *refusal(const struct summary *summary)
{
    if (summary->asked_workers)
        return refusal_of_workers(summary);
    const char *why = predictions_refusal(&summary->waits.replay, &summary->profile);
    if (why || !isnan(scenario_saving_s(summary, SCENARIO_OF_USER)))
        return why;
    return "the timeline is empty";
}

void summary_print_what_if(const struct summary *summary)
{
    char asked[1024] = "";
    for (size_t i = 0; i < summary->asked_count; i++)
        TEXT_ADD(asked, "%s%s", i ? " and " : "", summary->asked[i]);
    printf("What if %s?\n", wording_fit(asked, SUMMARY_COLUMNS - (int)sizeof "What if ?").text);
    const char *why = refusal(summary);
    if (why) {
        printf("The runtime cannot be predicted, because %s.\n", why);
        return;
    }
    double runtime_s = summary->profile.facts.runtime_s;
    double saving_s = asked_saving_s(summary);
    printf("The run would take about %s in place of %s, which %s %s (%s).\n",
           wording_seconds(runtime_s - saving_s).text, wording_seconds(runtime_s).text,
           saving_s < 0 ? "adds" : "saves", wording_seconds(fabs(saving_s)).text,
           wording_percent(fabs(saving_s) / runtime_s).text);
    if (summary->asked_workers) {
        puts("That is an estimate, from a replay of the same tasks in the same order.");
        return;
    }
    printf("That is an estimate, from a replay of %s with the same messages in the same order.\n",
           replay_sample_is_part(&summary->waits.replay.sample) ? "parts of the run" : "the run");
}

void summary_json_what_if(struct sheet *sheet, const struct summary *summary)
{
    double runtime_s = summary->profile.facts.runtime_s;
    double saving_s = asked_saving_s(summary);
    const struct cell cells[] = {
        {CELL_SECONDS("runtime_s", runtime_s)},
        {CELL_SECONDS("predicted_s", runtime_s - saving_s)},
        {CELL_SECONDS("saving_s", saving_s)},
        {CELL_TEXT("declined", refusal(summary))},
    };
    TABLE_PRINT_OBJECT(sheet, "what_if", cells);
}
