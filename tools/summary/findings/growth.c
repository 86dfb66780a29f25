/* This file words the finding about steps that grow longer. */
#include "tools/summary/findings/words.h"

#include <inttypes.h>

void word_growing_steps(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence, "%s grows with every step",
             wording_function(finding->function, 48).text);
    if (finding->rank >= 0)
        TEXT_ADD(text->evidence, " on rank %" PRId64, finding->rank);
    TEXT_ADD(text->evidence, ", from %s to %s over %" PRId64 " steps.",
             finding->growth.first_step_s > 0 ? wording_seconds(finding->growth.first_step_s).text
                                              : "almost nothing",
             wording_seconds(finding->growth.last_step_s).text, finding->growth.steps);
    TEXT_SET(
        text->advice,
        "Look for data that it accumulates. Keeping it as quick as at first would save about %s.",
        wording_seconds(finding->saving_s).text);
}
