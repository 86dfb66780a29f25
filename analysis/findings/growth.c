/* This module finds steps that take longer and longer. */
#include "analysis/findings/candidates.h"
#include "analysis/findings/undisturbed.h"

#include <math.h>

#define SMALLEST_SHARE 0.1 /* a share of the main loop */

struct growing {
    const struct function_profile *function;
    struct interval loop;
};

/* These weights add up to most for the line whose share of the time rises most. */
static double late_in_loop(const struct line_samples *samples, const struct line_sample *sample,
                           const void *context)
{
    const struct growing *growing = context;
    double from_ns = (double)growing->loop.from_ns;
    double place = (((double)sample->first_ns + (double)sample->last_ns) / 2 - from_ns) /
                   ((double)growing->loop.to_ns - from_ns);
    if (place >= 0 && place <= 1)
        return (place - 0.5) * user_lines_beneath_function(samples, sample, growing->function);
    return 0;
}

/* A line that is nearly all of a step cannot gain on the others. */
static struct user_line find_growing_line(const struct finding *finding,
                                          const struct evidence *evidence, int64_t rank)
{
    struct user_lines *lines = evidence->lines;
    struct user_line longest =
        user_lines_first(lines, rank, -1, user_lines_beneath_function, finding->function);
    struct user_line gaining =
        user_lines_first(lines, rank, -1, late_in_loop,
                         &(struct growing){finding->function, evidence->phases->loop});
    gaining = user_lines_first(lines, rank, -1, user_lines_at_site, gaining.site);
    if (gaining.time_s > finding->saving_s / 2)
        return gaining;
    return longest;
}

/*
 * A neighbour that arrives midway can slow the steps only as far as the lost time on a core
 * explains.
 */
static double saving_with_cores_s(const struct finding *finding, const struct profile *profile)
{
    const struct rank_profile *rank = undisturbed_rank(profile, finding->rank);
    if (rank && finding->growth.last_step_s * pow(1 - rank->all_descheduled_s / rank->wall_s, 3) <
                    finding->growth.first_step_s)
        return finding->saving_s - rank->descheduled_s;
    return finding->saving_s;
}

bool propose_growing_steps(struct proposals *proposals, const struct evidence *evidence)
{
    const struct phases *phases = evidence->phases;
    const struct growth *growth = &phases->growth;
    if (!growth->function || growth->saving_s < SMALLEST_SHARE * phases->loop_s)
        return true;
    struct finding finding = {
        .kind = FINDING_GROWING_STEPS,
        .rank = phases->growing_rank,
        .function = growth->function,
        .growth = {.steps = phases->steps,
                   .first_step_s = growth->first_s,
                   .last_step_s = growth->last_s},
        .claim = {.functions = phases->grows},
        .saving_s = growth->saving_s,
    };
    int64_t rank = finding.rank;
    if (finding.rank < 0)
        rank = growth->function->slowest_rank;
    finding.cause_line = find_growing_line(&finding, evidence, rank);
    finding.claim.site = finding.cause_line.site;
    finding.cure = (struct cure){.kind = CURE_SHORTEN, .function = growth->function, .rank = rank};
    finding.doubt = undisturbed_judge(evidence, finding.saving_s,
                                      saving_with_cores_s(&finding, evidence->profile));
    proposals_add(proposals, &finding, finding.saving_s);
    return true;
}
