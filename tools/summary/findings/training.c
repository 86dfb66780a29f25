/* This file words the findings about training steps. */
#include "tools/summary/findings/words.h"

#include <inttypes.h>

static void word_waiters(struct finding_text *text, const struct finding *finding)
{
    if (finding->waiters[0])
        TEXT_ADD(text->evidence, " Rank%s %s waited %s for that.",
                 strpbrk(finding->waiters, ",-") ? "s" : "", finding->waiters,
                 wording_seconds(finding->wait_s).text);
}

static void word_loader_restarts(struct finding_text *text, const struct finding *finding)
{
    const struct rank_training *worst = finding->training.worst;
    TEXT_SET(text->evidence,
             "The data loader starts its workers anew %s time%s, which takes %s of the training",
             wording_count(worst->restarts.count).text, word_plural(worst->restarts.count),
             wording_percent(worst->restarts.time_s / worst->all_s).text);
    if (finding->function)
        TEXT_ADD(text->evidence, "; they run %s", wording_function(finding->function, 40).text);
    TEXT_ADD(text->evidence, ".");
    TEXT_SET(text->advice, "Keeping them (persistent_workers=True) would save about %s.",
             wording_seconds(finding->saving_s).text);
}

static void word_accumulation(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence,
             "Gradients are reduced %" PRId64
             " times for each step of the optimizer, where once would do, in %s.",
             finding->training.passes, finding_where(finding).text);
    TEXT_SET(text->advice, "Running all but the last pass under no_sync() would save about %s.",
             wording_seconds(finding->saving_s).text);
}

void word_data_loader(struct finding_text *text, const struct finding *finding)
{
    if (finding->training.restarts_workers) {
        word_loader_restarts(text, finding);
        return;
    }
    if (finding->rank >= 0)
        TEXT_SET(text->evidence, "Rank %" PRId64 " is", finding->rank);
    else
        TEXT_SET(text->evidence, "Training is");
    TEXT_ADD(
        text->evidence, " starved by the data loader for %s of each step",
        wording_percent(finding->training.worst->starved_s / finding->training.worst->all_s).text);
    if (finding->function)
        TEXT_ADD(text->evidence, ", while its workers run %s",
                 wording_function(finding->function, 40).text);
    TEXT_ADD(text->evidence, ".");
    word_waiters(text, finding);
    TEXT_SET(text->advice, "More workers (num_workers), or less work in them, would save about %s.",
             wording_seconds(finding->saving_s).text);
}

void word_exposed_communication(struct finding_text *text, const struct finding *finding)
{
    if (finding->training.passes) {
        word_accumulation(text, finding);
        return;
    }
    TEXT_SET(
        text->evidence,
        "Communication is not hidden: every rank blocks %s a step for the transfer of %s, "
        "most in %s.",
        wording_seconds(finding->training.exposed_s / (double)finding->training.worst->steps).text,
        wording_bytes(finding->training.worst->bytes).text, finding_where(finding).text);
    TEXT_SET(text->advice,
             "Overlapping it with the backward pass (DDP, a smaller bucket_cap_mb, async_op) could "
             "save about %s.",
             wording_seconds(finding->saving_s).text);
}

void word_slow_steps(struct finding_text *text, const struct finding *finding)
{
    const struct slow_steps *slow = &finding->training.worst->slow;
    TEXT_SET(text->evidence, "%" PRId64 " of %" PRId64 " steps ", slow->count,
             finding->training.worst->steps);
    if (slow->count == 1)
        TEXT_ADD(text->evidence, "is slow (step %" PRId64 "): ", slow->first);
    else
        TEXT_ADD(text->evidence, "are slow (first step %" PRId64 "): up to ", slow->first);
    TEXT_ADD(text->evidence, "%s against the usual %s, because ",
             wording_seconds(slow->longest_s).text, wording_seconds(slow->usual_s).text);
    if (finding->rank >= 0)
        TEXT_ADD(text->evidence, "rank %" PRId64 " spends", finding->rank);
    else
        TEXT_ADD(text->evidence, "they spend");
    TEXT_ADD(text->evidence, " %s more in %s", wording_seconds(slow->excess_s).text,
             wording_function(finding->function, 40).text);
    if (finding->library)
        TEXT_ADD(text->evidence, " > %s", wording_package_function(finding->library).text);
    TEXT_ADD(text->evidence, ".");
    word_waiters(text, finding);
    TEXT_SET(text->advice, "Doing that less often, or beside the training, would save about %s.",
             wording_seconds(finding->saving_s).text);
}
