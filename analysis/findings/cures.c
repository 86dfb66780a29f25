#include "analysis/findings/cures.h"

#include "analysis/findings/cure_changes.h"
#include "analysis/what_if/predictions.h"

#include <math.h>
#include <sys/param.h>

/* A replay's cost is counted in events that are only read. */
enum {
    COST_OF_REPLAYED_EVENT = 4,
    MOST_COST_OF_FIRST = 100000000,
    MOST_COST_OF_SEVERAL = 16000000,
    MOST_REPLAYS = 4,
};
/* A replay that saves less than this share of what it could has misplaced the change in time. */
#define PLACED_SHARE 0.85

static double cost_of_replay(const struct profile *profile, const struct replay_sample *sample,
                             int64_t most_events)
{
    const struct trace *trace = profile->trace;
    double events = 0;
    double paths = 0;
    for (int64_t rank = 0; rank < profile->facts.ranks; rank++) {
        if (!replay_sample_weight(sample, rank))
            continue;
        events += (double)trace_rank_rows(trace, TABLE_TIMELINE, rank);
        paths += (double)(trace_rank_rows(trace, TABLE_NODES, rank) +
                          trace_rank_rows(trace, TABLE_LINE_SAMPLES, rank));
    }
    double replayed = events;
    if (most_events)
        replayed = fmin(events, (double)most_events);
    return 1 + events - replayed + (replayed + TRIALS * paths) * COST_OF_REPLAYED_EVENT;
}

struct cures cures_open(const struct evidence *evidence)
{
    const struct replay *replay = &evidence->waits->replay;
    struct cures cures = {.evidence = evidence, .most_events = replay->sample.most_events};
    if (!evidence->waits->analysed || predictions_refusal(replay, evidence->profile))
        return cures;
    if (cost_of_replay(evidence->profile, &replay->sample, cures.most_events) > MOST_COST_OF_FIRST)
        cures.most_events = WAITS_QUICKLY;
    double cost = cost_of_replay(evidence->profile, &replay->sample, cures.most_events);
    /* A user who has asked for more than the default replay is ready to wait. */
    if (cost <= MOST_COST_OF_FIRST || replay->sample.most_events != WAITS_QUICKLY)
        cures.replays_left = MAX((int64_t)fmin(MOST_COST_OF_SEVERAL / cost, MOST_REPLAYS), 1);
    return cures;
}

/* Fills `savings_s` with each scenario's saving, or with NaN if the replay fails. */
static void replay_changes(struct cures *cures, const struct changes *changes,
                           double savings_s[SCENARIOS])
{
    const struct profile *profile = cures->evidence->profile;
    struct waits waits = {.replay.changes = changes};
    bool well = waits_compute(&waits, profile, &process_group_alone, &(struct replay_observer){0},
                              cures->most_events);
    for (int i = 0; i < SCENARIOS; i++)
        savings_s[i] = well ? predictions_saving_s(&waits.replay, profile, i) : NAN;
    waits_free(&waits);
    cures->replays_left--;
}

static void keep_within(struct finding *finding, double limit_s)
{
    finding->is_held_back |= finding->cure.kind == CURE_LEVEL && limit_s < finding->balancing_s / 2;
    finding->saving_s = fmin(finding->saving_s, limit_s);
    finding->balancing_s = fmin(finding->balancing_s, limit_s);
}

/* The replay has shared the work out. Removing the excess saves more in the same proportion. */
static void take_balancing(struct finding *finding, double balancing_s)
{
    double share = fmin(balancing_s / finding->balancing_s, 1);
    finding->balancing_s *= share;
    finding->saving_s *= share;
    finding->is_replayed = true;
}

/*
 * An even cure undervalues a fault that strikes in some steps only, and a cure of the longest calls
 * finds it. Neither can place such a fault within a function that communicates, so the candidate's
 * sum then stands, as far as a run without the whole cell allows it.
 */
static void take_savings(struct finding *finding, const struct evidence *evidence,
                         struct cure_sizes *sizes, const double savings_s[TRIALS])
{
    if (isnan(savings_s[TRIAL_OF_SAVING]))
        return;
    double summed_s = finding->saving_s;
    double added_s = cure_changes_added_s(evidence, &finding->cure, sizes);
    double replayed_s = fmax(savings_s[TRIAL_OF_SAVING] - added_s, 0) + finding->cure.early_s;
    if (finding->cure.kind == CURE_HIDE_CALLS)
        replayed_s = fmin(replayed_s, finding->cure.limit_s);
    if (finding->cure.kind == CURE_SHARE_OUT) {
        take_balancing(finding, replayed_s);
        return;
    }
    /* Calls on files are timed exactly, so their sum is finer than a replay that agrees with it. */
    if (finding->cure.kind == CURE_SHORTEN && finding->cure.site &&
        fabs(replayed_s - summed_s) < CURE_SAMPLING_ERROR * summed_s) {
        finding->is_replayed = true;
        return;
    }
    if (cure_has_cell(&finding->cure))
        keep_within(finding, fmax(savings_s[TRIAL_OF_LIMIT], 0) + finding->cure.early_s);
    finding->is_replayed = replayed_s >= PLACED_SHARE * finding->saving_s;
    if (!finding->is_replayed && !isnan(savings_s[TRIAL_OF_BURSTS])) {
        double capped_s =
            fmin(savings_s[TRIAL_OF_BURSTS] + finding->cure.early_s, finding->saving_s);
        finding->cure.is_of_bursts = capped_s > replayed_s;
        finding->is_replayed = true;
        replayed_s = fmax(replayed_s, capped_s);
    }
    if (finding->cure.kind != CURE_LEVEL) {
        /* The line may also make large calls, which the replay drops and batching would not. */
        if (finding->is_replayed && finding->cure.kind != CURE_BATCH_CALLS)
            finding->saving_s = replayed_s;
        finding->at_stake_s *= finding->saving_s / summed_s;
    } else if (finding->cure.is_of_bursts) {
        finding->saving_s = replayed_s;
        finding->balancing_s = fmin(finding->balancing_s, replayed_s);
    } else if (finding->is_replayed) {
        /* An imbalance's waiting stays at stake even if a second slow rank must be cured too. */
        finding->saving_s = fmin(finding->saving_s, replayed_s);
        finding->balancing_s = fmin(finding->balancing_s, fmax(savings_s[TRIAL_OF_BALANCING], 0));
    }
}

/*
 * Scores as many findings as one replay has scenarios for. Returns the index of the first finding
 * that is left.
 */
static size_t score_some(struct cures *cures, struct finding *findings, size_t first, size_t count)
{
    struct finding *scored[SCENARIOS / TRIALS];
    struct cure_sizes sizes[SCENARIOS / TRIALS];
    struct changes changes = {0};
    size_t planned = 0;
    size_t next = first;
    for (; next < count && planned < COUNT_OF(scored); next++) {
        bool is_planned = !findings[next].is_replayed && !isnan(findings[next].saving_s);
        int earlier_changes = changes.count;
        sizes[planned] = (struct cure_sizes){0};
        for (int trial = 0; trial < TRIALS && is_planned; trial++)
            is_planned = cure_changes_add(&changes, (int)planned * TRIALS + trial, cures->evidence,
                                          &findings[next], &sizes[planned], trial) ||
                         trial == TRIAL_OF_BURSTS;
        if (is_planned)
            scored[planned++] = &findings[next];
        else
            changes.count = earlier_changes;
    }
    double savings_s[SCENARIOS];
    if (planned)
        replay_changes(cures, &changes, savings_s);
    for (size_t i = 0; i < planned; i++)
        take_savings(scored[i], cures->evidence, &sizes[i], &savings_s[i * TRIALS]);
    return next;
}

void cures_score(struct cures *cures, struct finding *findings, size_t count)
{
    for (size_t next = 0; next < count && cures->replays_left > 0;)
        next = score_some(cures, findings, next, count);
    for (struct finding *finding = findings; finding < findings + count; finding++) {
        const struct cure *cure = &finding->cure;
        if (cure->kind == CURE_LEVEL && !finding->is_replayed && !isnan(cure->limit_s))
            keep_within(finding, cure->limit_s);
        if (finding->saving_s < cure->least_s || (cure->needs_replay && !finding->is_replayed))
            finding->at_stake_s = 0;
    }
}

/*
 * Returns whether a cure can be replayed with others. The rest are replayed as more than they are,
 * or bear on other findings as doubts.
 */
static bool can_be_combined(const struct finding *finding)
{
    return finding->is_replayed && !finding->cure.is_of_bursts && !(finding->cure.early_s > 0) &&
           finding->cure.kind != CURE_SHARE_OUT && finding->cure.kind != CURE_GIVE_CORES;
}

double cures_share_left(struct cures *cures, const struct finding *finding,
                        const struct finding *cured, size_t cured_count)
{
    enum { BEFORE, AFTER };
    if (!can_be_combined(finding) || finding->is_held_back || !(finding->saving_s > 0) ||
        cures->replays_left < 1)
        return 1;
    struct changes changes = {0};
    for (const struct finding *other = cured; other < cured + cured_count; other++) {
        struct cure_sizes other_sizes = {0};
        for (int scenario = BEFORE; scenario <= AFTER && can_be_combined(other); scenario++)
            cure_changes_add(&changes, scenario, cures->evidence, other, &other_sizes,
                             TRIAL_OF_SAVING);
    }
    struct cure_sizes sizes = {0};
    if (!changes.count ||
        !cure_changes_add(&changes, AFTER, cures->evidence, finding, &sizes, TRIAL_OF_SAVING))
        return 1;
    double savings_s[SCENARIOS];
    replay_changes(cures, &changes, savings_s);
    return fmin((savings_s[AFTER] - savings_s[BEFORE]) / finding->saving_s, 1);
}
