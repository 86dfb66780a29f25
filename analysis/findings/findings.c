#include "analysis/findings/findings.h"

#include "analysis/findings/blame.h"
#include "analysis/findings/candidates.h"
#include "analysis/findings/cures.h"
#include "analysis/findings/master.h"
#include "analysis/findings/pools.h"
#include "analysis/findings/undisturbed.h"
#include "analysis/totals/flops.h"

#include <math.h>

#define SYMPTOM_SHARE 0.3  /* a finding with less than this left of its saving is a symptom */
#define LONGEST_TRIAL_S 60 /* a shorter main loop may be the trial of a long job */
/* A loss of this share of such a short loop outweighs any loss in start-up. */
#define LASTING_SHARE 0.1

struct proposals {
    const struct evidence *evidence;
    struct findings *findings;
};

static enum phase phase_of(const struct finding *finding, const struct evidence *evidence)
{
    if (finding->claim.imports) {
        if (evidence->phases->steps)
            return PHASE_START_UP;
        return PHASE_WHOLE_RUN;
    }
    if (finding->kind == FINDING_SLOWDOWN)
        return PHASE_LOOP;
    if (finding->claim.depth == DEPTH_MACHINE)
        return PHASE_WHOLE_RUN;
    return evidence_phase_of(evidence, &finding->cause_line, finding->function ?: finding->call);
}

void proposals_add(struct proposals *proposals, const struct finding *finding, double at_stake_s)
{
    const struct evidence *evidence = proposals->evidence;
    struct findings *findings = proposals->findings;
    enum phase phase = phase_of(finding, evidence);
    if (!evidence_matters(evidence, at_stake_s, phase) || finding->doubt == DOUBT_EXPLAINED ||
        findings->count == MOST_FINDINGS || finding_blames_pool_library(finding, evidence))
        return;
    struct finding *added = &findings->list[findings->count++];
    *added = *finding;
    added->at_stake_s = at_stake_s;
    added->phase = phase;
    bool can_be_distorted = !isnan(finding->saving_s) && !finding_is_of_machine(finding);
    added->is_uncertain =
        can_be_distorted && (evidence->undisturbed->is_noisy || finding->doubt != DOUBT_NONE);
}

static bool is_at_same_call(const struct finding *cause, const struct finding *other)
{
    if (cause->line)
        return cause->line == other->line;
    return cause->call == other->call;
}

/* Returns whether the time of `other` lies within what the cure of `cause` takes away. */
static bool claims(const struct finding *cause, const struct finding *other)
{
    const struct claim *claim = &cause->claim;
    if (claim->helper && other->claim.helper && cause->rank == other->rank)
        return true;
    if (claim->depth >= other->claim.depth)
        return false;
    if (other->claim.depth == DEPTH_IDLE_GPU)
        return claim->idle_gpu || (cause->function && cause->function == other->gpu.idle_in);
    if (other->function && (other->function == claim->function ||
                            (claim->functions && claim->functions[other->function->id])))
        return true;
    if (user_line_is_same(claim->site, other->cause_line.site) ||
        user_line_is_same(claim->site, other->blocked_line.site))
        return true;
    if (claim->lateness_of_rank && finding_is_imbalance(other) && other->rank == cause->rank)
        return true;
    /* Slow steps say only when a line is slow, so any reason for that line explains them. */
    if (other->kind == FINDING_SLOW_STEPS &&
        user_line_is_same(cause->cause_line.site, other->cause_line.site))
        return true;
    if (other->kind == FINDING_MOVING_IMBALANCE &&
        (claim->all_lateness || (claim->lateness_at_call && is_at_same_call(cause, other))))
        return true;
    return (claim->spinning && finding_is_imbalance(other) && other->imbalance.may_be_spinning) ||
           (claim->workers && other->kind == FINDING_SERIAL_WORK && other->rank != cause->rank) ||
           (claim->imports && other->claim.imports);
}

/* No cure removes the excess of a moving imbalance, since it is the ranks' common work. */
static double claimed_s(const struct finding *finding)
{
    if (finding->kind == FINDING_MOVING_IMBALANCE)
        return finding->balancing_s;
    return finding->saving_s;
}

static int deepest_and_largest_first(const void *left, const void *right)
{
    const struct finding *a = left;
    const struct finding *b = right;
    return ORDER(a->claim.depth, b->claim.depth)
               ?: ORDER(fmax(b->saving_s, 0), fmax(a->saving_s, 0)) ?: ORDER(a->kind, b->kind);
}

/*
 * Returns the share of a finding's saving that is left once the findings in `taken` are cured. Each
 * of those that may be its main cause is listed no later than the finding would be.
 */
static double share_left(struct finding *finding, struct findings *taken, struct cures *cures)
{
    double explained_s = 0;
    for (struct finding *cause = taken->list; cause < taken->list + taken->count; cause++) {
        if (cause->is_second_cure || !(cause->saving_s > 0) || !claims(cause, finding))
            continue;
        explained_s += cause->saving_s;
        if (cause->saving_s > claimed_s(finding) / 2 || cause->claim.workers ||
            cause->claim.spinning)
            cause->urgency_s = fmax(cause->urgency_s, claimed_s(finding));
        finding->is_second_cure |= cause->claim.is_alternative;
    }
    if (explained_s > 0) {
        if (claimed_s(finding) > explained_s)
            return 1 - explained_s / claimed_s(finding);
        return 0;
    }
    return cures_share_left(cures, finding, taken->list, taken->count);
}

/* The list shrinks in place: `findings` holds those that were taken, and the rest follow them. */
static void select_findings(struct findings *findings, const struct evidence *evidence)
{
    struct cures cures = cures_open(evidence);
    size_t proposed = findings->count;
    cures_score(&cures, findings->list, proposed);
    qsort(findings->list, proposed, sizeof *findings->list, deepest_and_largest_first);
    findings->count = 0;
    for (size_t i = 0; i < proposed; i++) {
        struct finding finding = findings->list[i];
        enum phase phase = finding.phase;
        if (!evidence_matters(evidence, finding.at_stake_s, phase))
            continue;
        double left = 1;
        if (!isnan(finding.saving_s))
            left = share_left(&finding, findings, &cures);
        bool is_symptom =
            left < SYMPTOM_SHARE || !evidence_matters(evidence, left * finding.at_stake_s, phase);
        /* What explains a slowdown does not say since when, so JSON keeps both. */
        if (finding.kind == FINDING_SLOWDOWN && !evidence->phases->growth.function)
            finding.is_second_cure = true;
        finding.is_second_cure &= is_symptom;
        if (!is_symptom || finding.is_second_cure)
            findings->list[findings->count++] = finding;
    }
}

static double importance_s(const struct finding *finding)
{
    return fmax(finding->saving_s, finding->urgency_s);
}

/* A long job pays for its start-up once, and for its loop in every step. */
static void favour_the_loop(struct findings *findings, const struct phases *phases)
{
    struct finding *const end = findings->list + findings->count;
    double start_up_s = 0;
    for (const struct finding *finding = findings->list; finding < end; finding++)
        if (finding->phase == PHASE_START_UP && !isnan(finding->saving_s))
            start_up_s = fmax(start_up_s, importance_s(finding));
    for (struct finding *finding = findings->list; finding < end; finding++)
        if (finding->phase == PHASE_LOOP && phases->loop_s < LONGEST_TRIAL_S &&
            finding->saving_s >= LASTING_SHARE * phases->loop_s)
            finding->urgency_s = importance_s(finding) + start_up_s;
}

static int most_important_first(const void *left, const void *right)
{
    const struct finding *a = left;
    const struct finding *b = right;
    int order =
        ORDER(a->is_second_cure, b->is_second_cure) ?: ORDER(importance_s(b), importance_s(a));
    if (order)
        return order;
    return deepest_and_largest_first(a, b);
}

static struct slow_core find_slow_core(const struct excesses *excesses)
{
    struct slow_core worst = {0};
    FOR_EACH (excess, excesses->list)
        if (excess->is_slow_cores && excess->balancing_s > worst.lost_s)
            worst = (struct slow_core){.lost_s = excess->balancing_s,
                                       .rank = excess_rank(excess),
                                       .speed = excess->core_speed};
    return worst;
}

static bool ask_candidates(struct findings *findings, const struct evidence *evidence)
{
#define LISTED(name) name,
    static candidate *const candidates[] = {CANDIDATES(LISTED)};
    struct proposals proposals = {.evidence = evidence, .findings = findings};
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (!candidates[i](&proposals, evidence))
            return false;
    return true;
}

bool findings_make(struct findings *findings, const struct evidence *given)
{
    if (!flops_have_real_times(given->profile))
        return true;
    struct undisturbed undisturbed = undisturbed_find(given);
    struct master master = master_find(given);
    struct excesses excesses = {0};
    struct evidence evidence = *given;
    evidence.undisturbed = &undisturbed;
    evidence.master = &master;
    evidence.excesses = &excesses;
    if (blame_measure(&excesses, &evidence) && ask_candidates(findings, &evidence)) {
        select_findings(findings, &evidence);
        favour_the_loop(findings, evidence.phases);
        qsort(findings->list, findings->count, sizeof *findings->list, most_important_first);
        findings->slow_core = find_slow_core(&excesses);
    }
    free(excesses.list.items);
    return !evidence.profile->trace->failure.text[0];
}
