#include "analysis/findings/evidence.h"

#include <math.h>

#define SMALLEST_SHARE 0.05
#define SMALLEST_LOSS_S 0.02
/* The ranks' loops do not begin at one moment, and a line's first and last samples are rough. */
#define MARGIN_SHARE 0.1

bool evidence_matters(const struct evidence *evidence, double loss_s, enum phase phase)
{
    double whole_s = evidence->profile->facts.runtime_s;
    if (phase == PHASE_LOOP && evidence->phases->steps)
        whole_s = fmin(whole_s, evidence->phases->loop_s);
    return loss_s >= SMALLEST_LOSS_S && loss_s >= SMALLEST_SHARE * whole_s;
}

bool evidence_may_matter(const struct evidence *evidence, double loss_s)
{
    return evidence_matters(evidence, loss_s, PHASE_LOOP);
}

static enum phase phase_of_line(const struct phases *phases, const struct user_line *line)
{
    double from_ns = (double)phases->loop.from_ns;
    double to_ns = (double)phases->loop.to_ns;
    double margin_ns = MARGIN_SHARE * (to_ns - from_ns);
    if ((double)line->first_ns < from_ns && (double)line->last_ns < from_ns + margin_ns)
        return PHASE_START_UP;
    if ((double)line->last_ns > to_ns && (double)line->first_ns > to_ns - margin_ns)
        return PHASE_SHUTDOWN;
    bool recurs = (double)line->last_ns - (double)line->first_ns > (to_ns - from_ns) / 2;
    if (recurs && (double)line->first_ns > from_ns - margin_ns &&
        (double)line->last_ns < to_ns + margin_ns)
        return PHASE_LOOP;
    return PHASE_WHOLE_RUN;
}

static enum phase phase_of_function(const struct phases *phases,
                                    const struct function_profile *function)
{
    if (!function || !phases->functions_of_loop)
        return PHASE_WHOLE_RUN;
    FOR_EACH (in_loop, phases->functions)
        if (in_loop->id == function->id && in_loop->max_s > (1 - MARGIN_SHARE) * function->max_s)
            return PHASE_LOOP;
    return PHASE_WHOLE_RUN;
}

enum phase evidence_phase_of(const struct evidence *evidence, const struct user_line *line,
                             const struct function_profile *function)
{
    if (!evidence->phases->steps)
        return PHASE_WHOLE_RUN;
    if (line->site && line->first_ns < line->last_ns)
        return phase_of_line(evidence->phases, line);
    return phase_of_function(evidence->phases, function);
}
