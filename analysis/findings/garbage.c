/*
 * This module finds garbage collection that costs every rank dearly. Collection on one rank alone
 * is an imbalance.
 */
#include "analysis/findings/candidates.h"

#define SMALLEST_SHARE 0.15         /* a share of the main loop */
#define SMALLEST_WITHOUT_LOOP_S 1.0 /* imports collect too, in any sound run */

bool propose_garbage_collection(struct proposals *proposals, const struct evidence *evidence)
{
    const struct phases *phases = evidence->phases;
    const struct function_profile *collecting = NULL;
    FOR_EACH (function, phases->functions)
        if (strcmp(function->name, "<garbage collection>") == 0)
            collecting = function;
    double span_s;
    if (phases->functions_of_loop)
        span_s = phases->loop_s;
    else
        span_s = evidence->profile->facts.runtime_s;
    if (!collecting || collecting->min_s < collecting->max_s / 3 ||
        collecting->mean_s < SMALLEST_SHARE * span_s ||
        (!phases->functions_of_loop && collecting->mean_s < SMALLEST_WITHOUT_LOOP_S))
        return true;
    const struct function_profile *function = &evidence->profile->functions[collecting->id];
    struct finding finding = {
        .kind = FINDING_GARBAGE_COLLECTION,
        .rank = TRACE_UNKNOWN,
        .function = function,
        .cause_line = user_lines_first(evidence->lines, collecting->slowest_rank, -1,
                                       user_lines_in_function, function),
        .garbage = {.mean_s = collecting->mean_s},
        .cure = {.kind = CURE_SHORTEN, .function = function, .rank = collecting->slowest_rank},
        .claim = {.function = function},
        .saving_s = collecting->max_s,
    };
    proposals_add(proposals, &finding, finding.saving_s);
    return true;
}
