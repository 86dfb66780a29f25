#include "analysis/findings/cures.h"

#include "analysis/what_if/factors.h"
#include "analysis/what_if/predictions.h"

#include <math.h>
#include <sys/param.h>

enum {
    MOST_EVENTS = 4000000, /* in all the replays together */
    MOST_REPLAYS = 4,
};
#define SAMPLING_ERROR 0.1 /* of a line's time */
/* A replay that saves less than this share of what it could has misplaced the change in time. */
#define PLACED_SHARE 0.85

/* The ways in which each cure is replayed. */
enum trial {
    TRIAL_OF_SAVING,
    TRIAL_OF_BALANCING,
    TRIAL_OF_LIMIT, /* the whole cell goes, which no cure of it can better */
    TRIALS
};

struct cures cures_open(const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    const struct replay *replay = &evidence->waits->replay;
    struct cures cures = {.evidence = evidence};
    if (evidence->waits->analysed && !replay_sample_is_part(&replay->sample) &&
        !predictions_refusal(replay, profile)) {
        const int64_t *rows = profile->trace->rows;
        int64_t events =
            rows[TABLE_TIMELINE] + TRIALS * (rows[TABLE_NODES] + rows[TABLE_LINE_SAMPLES]);
        cures.replays_left = MIN(MOST_EVENTS / MAX(events, 1), MOST_REPLAYS);
    }
    return cures;
}

static void aim_at_cell(struct change *change, const struct cure *cure)
{
    if (cure->site) {
        change->line = cure->site->line;
        TEXT_SET(change->name, "%s", cure->site->file);
    } else {
        change->function = cure->function->id;
        TEXT_SET(change->name, "%s", cure->function->name);
    }
}

/* Returns false if the replay cannot make the change. */
static bool make_change(struct change *change, const struct evidence *evidence,
                        const struct finding *finding, enum trial trial)
{
    const struct cure *cure = &finding->cure;
    if (cure->kind == CURE_NOT_REPLAYED || (cure->site && cure->site->line <= 0))
        return false;
    if (cure->kind == CURE_AT_ONCE) {
        *change = (struct change){.kind = CHANGE_AT_ONCE};
        return true;
    }
    if (!cure->site && !cure->function)
        return false;
    if (cure->kind == CURE_REMOVE_CALLS || cure->kind == CURE_BATCH_CALLS ||
        cure->kind == CURE_HIDE_CALLS) {
        *change = (struct change){.kind = CHANGE_CALLS, .spares_callees = true};
        if (trial != TRIAL_OF_LIMIT)
            change->factor = cure->share_of_transfer;
        aim_at_cell(change, cure);
        return true;
    }
    *change = (struct change){.kind = CHANGE_EXCESS, .spares_callees = true};
    aim_at_cell(change, cure);
    double cell_s =
        factors_measure_target(change, evidence->profile, &evidence->lines->own, cure->rank).work_s;
    /* If the cell holds less than the saving, the fault lies in other cells too. */
    if (!(cell_s > (1 - SAMPLING_ERROR) * finding->saving_s))
        return false;
    if (cure->kind == CURE_SHORTEN) {
        if (trial != TRIAL_OF_LIMIT)
            change->factor = fmax(1 - finding->saving_s / cell_s, 0);
    } else if (trial == TRIAL_OF_SAVING) {
        change->mean_s = cell_s * cure->share_without_excess;
    } else {
        change->mean_s = cell_s * cure->share_when_balanced;
        if (trial == TRIAL_OF_LIMIT)
            change->kind = CHANGE_RELIEVE;
    }
    return true;
}

/* Returns false if the cure leaves the work of the calling line as it is. */
static bool make_calling_change(struct change *change, const struct evidence *evidence,
                                const struct cure *cure)
{
    if (cure->kind != CURE_BATCH_CALLS || !cure->calling_line || !(cure->calling_s > 0))
        return false;
    *change = (struct change){.kind = CHANGE_EXCESS, .spares_callees = true};
    aim_at_cell(change, &(struct cure){.site = cure->calling_line});
    double line_s =
        factors_measure_target(change, evidence->profile, &evidence->lines->own, cure->rank).work_s;
    change->factor = fmax(1 - cure->calling_s / line_s, 0);
    return line_s > 0;
}

static bool add_change(struct changes *changes, int scenario, const struct evidence *evidence,
                       const struct finding *finding, enum trial trial)
{
    if (changes->count + 2 > MOST_CHANGES ||
        !make_change(&changes->list[changes->count], evidence, finding, trial))
        return false;
    changes->list[changes->count++].scenario = scenario;
    if (make_calling_change(&changes->list[changes->count], evidence, &finding->cure))
        changes->list[changes->count++].scenario = scenario;
    return true;
}

/* Gives each scenario's saving, or NaN. */
static void replay_changes(struct cures *cures, const struct changes *changes,
                           double savings_s[SCENARIOS])
{
    const struct profile *profile = cures->evidence->profile;
    struct waits waits = {.replay.changes = changes};
    bool well =
        waits_compute(&waits, profile, &process_group_alone, &(struct replay_observer){0}, 0);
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

/*
 * The replay spreads a change evenly over its cell's time. That undervalues the cure of a fault
 * which strikes in some steps only, and the candidate's sum is then the better figure.
 */
static void take_savings(struct finding *finding, const double savings_s[TRIALS])
{
    if (isnan(savings_s[TRIAL_OF_SAVING]))
        return;
    double summed_s = finding->saving_s;
    double limit_s = fmax(savings_s[TRIAL_OF_LIMIT], 0);
    double replayed_s = fmax(savings_s[TRIAL_OF_SAVING], 0);
    /* Calls on files are timed exactly, so their sum is finer than a replay that agrees with it. */
    if (finding->cure.kind == CURE_SHORTEN && finding->cure.site &&
        fabs(replayed_s - summed_s) < SAMPLING_ERROR * summed_s) {
        finding->is_replayed = true;
        return;
    }
    keep_within(finding, limit_s);
    finding->is_replayed = replayed_s >= PLACED_SHARE * finding->saving_s;
    if (finding->cure.kind != CURE_LEVEL) {
        /* The line may also make large calls, which the replay drops and batching would not. */
        if (finding->is_replayed && finding->cure.kind != CURE_BATCH_CALLS)
            finding->saving_s = replayed_s;
        finding->at_stake_s *= finding->saving_s / summed_s;
    } else if (finding->is_replayed) {
        /* An imbalance's waiting stays at stake even if a second slow rank must be cured too. */
        finding->saving_s = fmin(finding->saving_s, replayed_s);
        finding->balancing_s = fmin(finding->balancing_s, fmax(savings_s[TRIAL_OF_BALANCING], 0));
    }
}

/* Scores as many findings as one replay has scenarios for. Returns the first that is left. */
static size_t score_some(struct cures *cures, struct finding *findings, size_t first, size_t count)
{
    struct finding *scored[SCENARIOS / TRIALS];
    struct changes changes = {0};
    size_t planned = 0;
    size_t next = first;
    for (; next < count && planned < COUNT_OF(scored); next++) {
        bool is_planned = !findings[next].is_replayed;
        for (int trial = 0; trial < TRIALS && is_planned; trial++)
            is_planned = add_change(&changes, (int)planned * TRIALS + trial, cures->evidence,
                                    &findings[next], trial);
        if (is_planned)
            scored[planned++] = &findings[next];
    }
    double savings_s[SCENARIOS];
    if (planned)
        replay_changes(cures, &changes, savings_s);
    for (size_t i = 0; i < planned; i++)
        take_savings(scored[i], &savings_s[i * TRIALS]);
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

double cures_share_left(struct cures *cures, const struct finding *finding,
                        const struct finding *cured, size_t cured_count)
{
    enum { BEFORE, AFTER };
    if (!finding->is_replayed || finding->is_held_back || !(finding->saving_s > 0) ||
        cures->replays_left < 1)
        return 1;
    struct changes changes = {0};
    for (const struct finding *other = cured; other < cured + cured_count; other++)
        for (int scenario = BEFORE; scenario <= AFTER && other->is_replayed; scenario++)
            add_change(&changes, scenario, cures->evidence, other, TRIAL_OF_SAVING);
    if (!changes.count || !add_change(&changes, AFTER, cures->evidence, finding, TRIAL_OF_SAVING))
        return 1;
    double savings_s[SCENARIOS];
    replay_changes(cures, &changes, savings_s);
    return fmin((savings_s[AFTER] - savings_s[BEFORE]) / finding->saving_s, 1);
}
