/*
 * This module finds ranks that wait because another rank spends longer in some function, or on
 * files.
 */
#include "analysis/findings/candidates.h"
#include "analysis/findings/competitors.h"
#include "analysis/findings/undisturbed.h"
#include "analysis/what_if/predictions.h"

#include <math.h>

/* An excess is serial I/O if this share of it is spent on files. */
#define FILES_SHARE 0.5

static enum remedy remedy_for(const struct function_profile *function)
{
    if (function && strcmp(function->name, "<garbage collection>") == 0)
        return REMEDY_ALLOCATE_LESS;
    if (function && strcmp(function->name, "<Python exit>") == 0)
        return REMEDY_QUICKER_EXIT;
    return REMEDY_BALANCE;
}

/* Returns whether a row of files belongs to the finding's line or function. */
static bool is_at_cause(const struct file_row *line, const struct finding *finding)
{
    return user_line_is_same(line->site, finding->cause_line.site) ||
           (line->function && line->function == finding->function &&
            strcmp(line->function->name, "<module>") != 0);
}

/* The slow rank may spend most of its excess on files that the others leave alone. */
static void recognise_serial_io(struct finding *finding, const struct evidence *evidence)
{
    const struct file_row *longest = NULL;
    double alone_s = 0;
    double others = fmax((double)evidence->files->ranks - 1, 1);
    FOR_EACH (line, evidence->files->lines) {
        double own_s = file_sums_s(&line->slowest);
        if (line->within_mpi || line->slowest_rank != finding->rank ||
            (file_sums_s(&line->all) - own_s) / others > 0.1 * own_s || !is_at_cause(line, finding))
            continue;
        alone_s += own_s;
        if (!longest)
            longest = line;
    }
    if (!longest || alone_s < FILES_SHARE * finding->imbalance.excess_s)
        return;
    finding->kind = FINDING_SERIAL_IO;
    finding->imbalance.file = longest;
    finding->blocked_line = (struct user_line){0};
    if (!finding->cause_line.site)
        finding->cause_line = line_of_file_row(evidence, longest);
}

/*
 * Returns the share of a rank's time in which its only helper has its core, or 0 if that share is
 * not notable.
 */
static double share_lost_to_helper(const struct evidence *evidence, int64_t rank)
{
    const struct undisturbed *run = evidence->undisturbed;
    struct finding lack = {0};
    if (!run->is_noisy || run->worst->rank != rank ||
        !competitors_find(&lack, evidence->profile, run->worst) ||
        lack.kind != FINDING_TOO_MANY_THREADS || !machine_has_no_pool(&lack.machine))
        return 0;
    return lack.machine.descheduled_share;
}

/* With a master, or with roles, only some of the ranks share a function out among themselves. */
static void state_cure(struct finding *finding, const struct excess *excess,
                       const struct evidence *evidence)
{
    if (!excess->function)
        return;
    const struct user_line *own = excess->awaited ? &excess->blocked_line : &excess->cause_line;
    struct cure *cure = &finding->cure;
    cure->site = excess->is_of_line ? own->site : NULL;
    cure->function = excess->function;
    cure->rank = excess->slow_rank;
    if (excess->shape == EXCESS_MOVING || !excess->is_among_all) {
        cure->kind = CURE_SHARE_OUT;
        cure->share_when_balanced = excess->mean_s / excess->time_s;
        return;
    }
    double ranks = (double)evidence->profile->facts.ranks;
    double excess_share = fmin(excess->excess_s / excess->time_s, 1);
    cure->kind = CURE_LEVEL;
    cure->share_without_excess = 1 - excess_share;
    cure->share_when_balanced = 1 - excess_share * (ranks - 1) / ranks;
    cure->limit_s =
        predictions_relief_s(&evidence->waits->replay, evidence->profile, excess->function);
}

static struct finding finding_of(const struct excess *excess, const struct evidence *evidence)
{
    static const enum finding_kind kinds[] = {[EXCESS_STEADY] = FINDING_IMBALANCE,
                                              [EXCESS_ALONE] = FINDING_SERIAL_WORK,
                                              [EXCESS_MOVING] = FINDING_MOVING_IMBALANCE};
    struct finding finding = {
        .kind = kinds[excess->shape],
        .rank = excess_rank(excess),
        .function = excess->awaited ?: excess->function,
        .library = excess->library,
        .cause_line = excess->cause_line,
        .blocked_line = excess->blocked_line,
        .is_awaited = excess->awaited,
        .imbalance = {.excess_s = excess->excess_s,
                      .remedy = remedy_for(excess->function),
                      .may_be_spinning = excess_may_be_spinning(excess)},
        .claim = {.depth = DEPTH_WAITING},
        .saving_s = excess->removal_s,
        .doubt = excess->doubt,
    };
    excess_tell_waiting(excess, &finding);
    state_cure(&finding, excess, evidence);
    if (finding.imbalance.remedy == REMEDY_ALLOCATE_LESS)
        finding.allocating_line = excess->site;
    if (user_lines_has(evidence->lines, finding.allocating_line))
        finding.cause_line =
            (struct user_line){.site = finding.allocating_line, .rank = excess->slow_rank};
    if (excess_awaits_helper(excess)) {
        finding.imbalance.lost_core_share = share_lost_to_helper(evidence, finding.rank);
        finding.claim.helper = finding.imbalance.lost_core_share > 0;
    }
    if (finding.rank >= 0 && !evidence->profile->region)
        recognise_serial_io(&finding, evidence);
    return finding;
}

bool propose_imbalances(struct proposals *proposals, const struct evidence *evidence)
{
    FOR_EACH (excess, evidence->excesses->list) {
        if (!excess_matters(excess, evidence))
            continue;
        struct finding finding = finding_of(excess, evidence);
        proposals_add(proposals, &finding, excess_at_stake_s(excess));
    }
    return true;
}
