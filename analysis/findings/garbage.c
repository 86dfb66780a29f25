/* Garbage collection that costs every rank dearly. On one rank alone, it is an imbalance. */
#include "analysis/findings/findings.h"

#define SMALLEST_SHARE 0.15         /* of the main loop */
#define SMALLEST_WITHOUT_LOOP_S 1.0 /* imports collect too, in any sound run */

bool find_garbage_collection(struct findings *findings, const struct evidence *evidence)
{
    const struct phases *phases = evidence->phases;
    const struct function_profile *collecting = NULL;
    FOR_EACH (function, phases->functions)
        if (strcmp(function->name, "<garbage collection>") == 0)
            collecting = function;
    if (!collecting || collecting->min_s < collecting->max_s / 3 ||
        collecting->mean_s <
            SMALLEST_SHARE *
                (phases->functions_of_loop ? phases->loop_s : evidence->profile->facts.runtime_s) ||
        (!phases->functions_of_loop && collecting->mean_s < SMALLEST_WITHOUT_LOOP_S))
        return true;
    struct finding finding = {FINDING_GARBAGE_COLLECTION, collecting->max_s,
                              &evidence->profile->functions[collecting->id], .rank = TRACE_UNKNOWN,
                              .excess_s = collecting->mean_s};
    for (struct finding *other = findings->list; other < findings->list + findings->count; other++)
        if (other->function == finding.function)
            other->weighed_s = 0;
    finding.cause_line = user_lines_first(evidence->lines, collecting->slowest_rank, -1,
                                          user_lines_in_function, finding.function);
    findings_propose(findings, finding, finding.saving_s);
    return true;
}
