/* Steps that take longer and longer. */
#include "analysis/findings/findings.h"

#define SMALLEST_SHARE 0.1   /* of the main loop */
#define LARGEST_SYMPTOM 1.25 /* times the growth: an imbalance beyond that has another cause */

bool find_growing_steps(struct findings *findings, const struct evidence *evidence)
{
    const struct phases *phases = evidence->phases;
    const struct growth *growth = &phases->growth;
    if (!growth->function || growth->saving_s < SMALLEST_SHARE * phases->loop_s)
        return true;
    for (struct finding *earlier = findings->list; earlier < findings->list + findings->count;
         earlier++)
        if (finding_is_imbalance(earlier) && earlier->function &&
            phases->grows[earlier->function->id] &&
            earlier->saving_s <= LARGEST_SYMPTOM * growth->saving_s)
            earlier->weighed_s = 0;
    findings_propose(findings,
                     (struct finding){.kind = FINDING_GROWING_STEPS,
                                      .saving_s = growth->saving_s,
                                      .function = growth->function,
                                      .rank = phases->growing_rank,
                                      .count = phases->steps,
                                      .first_step_s = growth->first_s,
                                      .last_step_s = growth->last_s},
                     growth->saving_s);
    return true;
}
