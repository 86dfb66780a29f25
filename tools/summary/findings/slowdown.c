/* This file words the finding about a job that has become slower. */
#include "tools/summary/findings/words.h"

#include <inttypes.h>

static void word_cause(struct finding_text *text, const struct slowdown *slowdown)
{
    struct words who;
    if (slowdown->is_on_most_ranks)
        TEXT_SET(who.text, "each rank");
    else
        TEXT_SET(who.text, "rank %" PRId64, slowdown->rank);
    switch (slowdown->cause) {
    case SLOWDOWN_CODE:
        TEXT_ADD(text->evidence, ", %sbecause %s spends about %s more in %s.",
                 slowdown_is_partly_explained(slowdown) ? "partly " : "", who.text,
                 wording_seconds(slowdown->excess_s).text,
                 wording_function(slowdown->line.function, 48).text);
        break;
    case SLOWDOWN_LOST_CORE:
        TEXT_ADD(text->evidence,
                 ". The machine is the cause: rank %" PRId64 " waits %s longer for a core in each.",
                 slowdown->rank, wording_seconds(slowdown->excess_s).text);
        TEXT_SET(text->advice, "Look for what else has begun to run on its node.");
        break;
    case SLOWDOWN_SLOWER_CORE:
        TEXT_ADD(text->evidence,
                 ". The machine is the cause: rank %" PRId64 "'s core has become slower.",
                 slowdown->rank);
        TEXT_SET(text->advice, "Look for a busy neighbour on its node, or a lower clock rate.");
        break;
    default:
        TEXT_ADD(text->evidence,
                 ". No line stands out, so the machine or the network may be the cause.");
    }
}

struct finding_text summary_word_slowdown(const struct slowdown *slowdown)
{
    struct finding_text text = {"", ""};
    const struct step_change *change = &slowdown->change;
    TEXT_SET(text.evidence,
             "A slowdown began %s into the run: since then a step takes %s in place of %s",
             wording_seconds((double)change->after.from_ns / 1e9).text,
             wording_seconds(change->after_s).text, wording_seconds(change->before_s).text);
    word_cause(&text, slowdown);
    return text;
}

void word_slowdown(struct finding_text *text, const struct finding *finding)
{
    *text = summary_word_slowdown(finding->slowdown);
    if (finding->slowdown->cause == SLOWDOWN_CODE)
        TEXT_SET(text->advice,
                 "Look for what changed there at that time. Keeping it as quick as before would "
                 "save about %s.",
                 wording_seconds(finding->saving_s).text);
    else
        TEXT_ADD(text->advice, "%sThat has cost about %s.", text->advice[0] ? " " : "",
                 wording_seconds(slowdown_lost_s(finding->slowdown)).text);
}
