/* This module finds parallel regions in which one thread has more work than the others. */
#include "analysis/findings/candidates.h"

#include <math.h>

/*
 * An excess must be this share of the longest thread's work. Cores of unequal speed explain less.
 */
#define LEAST_EXCESS_SHARE 0.15
/* Threads that fetch their work do unequal amounts if they have unequal shares of their cores. */
#define SHARE_OF_LOST_CORES 0.1

static double excess_s(const struct parallel_line *line)
{
    return line->slowest_s - line->work_s / (double)line->threads;
}

static double lost_share(const struct rank_profile *rank)
{
    return fmax(rank->all_descheduled_s / rank->wall_s, 0);
}

/*
 * The excess is processor time, and is judged against a runtime that includes time without a core.
 */
static double at_stake_s(const struct parallel_line *line)
{
    const double most_lost_share = 0.9;
    return excess_s(line) / (1 - fmin(lost_share(line->rank), most_lost_share));
}

/* By chance alone, the largest of n counts lies about sqrt(2 ln n) deviations above their mean. */
static double chance_excess_s(const struct parallel_line *line)
{
    const double further_deviations = 0.4;
    double sample_s = line->work_s / fmax((double)line->samples, 1);
    double deviations = sqrt(2 * log((double)line->threads)) + further_deviations;
    return deviations * sqrt(line->longest_s * sample_s);
}

/* A BLAS divides its work itself, so there is nothing for the user to change. */
static bool is_uneven(const struct parallel_line *line)
{
    double least_s =
        (LEAST_EXCESS_SHARE + SHARE_OF_LOST_CORES * lost_share(line->rank)) * line->slowest_s;
    return line->site && !line->is_blas && line->threads > 1 &&
           excess_s(line) > fmax(least_s, chance_excess_s(line));
}

static bool is_worst_of_its_line(const struct thread_use *use, const struct parallel_line *line)
{
    FOR_EACH (other, use->lines)
        if (user_line_is_same(other->site, line->site) && is_uneven(other) &&
            (ORDER(excess_s(other), excess_s(line)) ?: ORDER(line, other)) > 0)
            return false;
    return true;
}

bool propose_even_threads(struct proposals *proposals, const struct evidence *evidence)
{
    FOR_EACH (line, evidence->threads->lines) {
        if (!is_uneven(line) || !evidence_may_matter(evidence, at_stake_s(line)) ||
            !is_worst_of_its_line(evidence->threads, line))
            continue;
        int64_t rank = line->rank->rank;
        struct finding finding = {
            .kind = FINDING_THREAD_IMBALANCE,
            .rank = rank,
            .line = line->site,
            .cause_line =
                user_lines_first(evidence->lines, rank, -1, user_lines_at_site, line->site),
            .uneven_threads = *line,
            .cure = cure_shortening_line(line->in_child ? NULL : line->site, rank),
            .claim = {.site = line->site},
            .saving_s = excess_s(line),
        };
        if (!finding.cause_line.site)
            finding.cause_line = (struct user_line){.site = line->site, .rank = rank};
        finding.function = finding.cause_line.function;
        proposals_add(proposals, &finding, at_stake_s(line));
    }
    return true;
}
