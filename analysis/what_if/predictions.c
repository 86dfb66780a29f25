#include "analysis/what_if/predictions.h"

#include "analysis/totals/flops.h"
#include "analysis/what_if/factors.h"

#include <inttypes.h>
#include <math.h>

#define MOST_OVERRATED_SHARE 0.05 /* a share of all ranks' time */
#define MOST_UNMATCHED_SHARE 0.01
#define SMALLEST_EXCESS_SHARE 0.01
#define MOST_INFIDELITY_SHARE 0.01

const char *predictions_obstacle(const struct profile *profile)
{
    if (!flops_have_real_times(profile))
        return "the run was emulated";
    if (profile->region || (int64_t)profile->ranks.count < profile->facts.ranks)
        return "only a part of the run is chosen";
    if (!profile->facts.complete)
        return "the trace is incomplete";
    if (profile->uses_gpu)
        return "the replay does not follow a GPU's queues";
    FOR_EACH (rank, profile->ranks) {
        if (!(rank->has_whole_timeline || rank->is_thinned) || rank->paused_s > 0)
            return "some of the run is not on the timeline";
        if (isnan(rank->useful_s))
            return "some communication was not recorded";
    }
    return NULL;
}

static bool complete_rank(struct change *change, const struct profile *profile)
{
    double ranks = (double)profile->facts.ranks;
    if (change->rank >= profile->facts.ranks)
        return failure_set(&profile->trace->failure,
                           "--what-if names rank %" PRId64 ", but %s has ranks 0 to %" PRId64,
                           change->rank, profile->trace->path, profile->facts.ranks - 1);
    double own_s = profile->ranks.items[change->rank].useful_s;
    if (isnan(change->factor) && ranks > 1 && own_s > 0)
        change->factor = (profile->useful_mean_s * ranks - own_s) / (ranks - 1) / own_s;
    if (isnan(change->factor))
        change->factor = 1;
    return true;
}

/* Looks at evenly spaced ranks, and at each one that has most of a function of the name. */
static bool complete_target(struct change *change, const struct profile *profile,
                            const struct own_code *own)
{
    double functions_mean_s = 0;
    bool is_on_main_thread = false;
    bool is_elsewhere = false;
    bool is_known = false;
    FOR_EACH (each, profile->ranked) {
        const struct function_profile *function = *each;
        if (!change_names_function(change, function))
            continue;
        struct target_time time =
            factors_measure_target(change, profile, own, function->slowest_rank);
        is_known = true;
        is_on_main_thread |= time.work_s + time.communication_s > 0;
        is_elsewhere |= time.elsewhere_s > 0;
        if (!function_communicates(function))
            functions_mean_s += function->mean_s;
    }
    for (size_t i = 0; i < profile->function_rows.count; i++)
        is_known |= profile->functions[i].kind == FUNCTION_LINE &&
                    change_names_line(change, &profile->functions[i]);
    double sum_s = 0;
    double ranks = 0;
    for (size_t r = 0; r < profile->ranks.count && is_known; r++) {
        if (!profile_samples_rank(profile, r))
            continue;
        struct target_time time = factors_measure_target(change, profile, own, (int64_t)r);
        is_on_main_thread |= time.work_s + time.communication_s > 0;
        is_elsewhere |= time.elsewhere_s > 0;
        sum_s += profile->ranks.items[r].weight * time.work_s;
        ranks++;
    }
    bool has_seen_all = ranks == (double)profile->ranks.count;
    if (has_seen_all || change->line)
        change->mean_s = sum_s / (double)profile->ranks_present;
    else
        change->mean_s = functions_mean_s;

    struct failure *failure = &profile->trace->failure;
    if (!is_known && change->line)
        return failure_set(failure,
                           "--what-if names %s:%" PRId64 ", where %s has no sample or call",
                           change->name, change->line, profile->trace->path);
    if (!is_known)
        return failure_set(failure, "--what-if names %s, but %s has no such function or region",
                           change->name, profile->trace->path);
    if (is_on_main_thread || !is_elsewhere)
        return true;
    return failure_set(failure,
                       "--what-if names %s, which takes no time on a rank's main thread; the "
                       "replay does not follow other threads and children",
                       change->name);
}

static void add_hot_lines(struct changes *changes, const struct hot_lines *hot)
{
    for (size_t i = 0; i < hot->count && SCENARIO_OF_FIRST_LINE + i < SCENARIOS; i++) {
        const struct user_line *line = &hot->list[i].line;
        if (!line->on_main_thread || line->site->line <= 0 || hot_line_awaits_pool(&hot->list[i]))
            continue;
        struct change *change = &changes->list[changes->count++];
        *change = (struct change){.kind = CHANGE_SCALE,
                                  .scenario = SCENARIO_OF_FIRST_LINE + (int)i,
                                  .line = line->site->line,
                                  .spares_callees = true,
                                  .takes_library_comm = hot->list[i].library_comm_s > 0};
        TEXT_SET(change->name, "%s", line->site->file);
    }
}

static const struct change *find_relief(const struct changes *changes,
                                        const struct function_profile *function)
{
    for (int i = 0; changes && i < changes->count; i++)
        if (changes->list[i].kind == CHANGE_RELIEVE && changes->list[i].function == function->id)
            return &changes->list[i];
    return NULL;
}

/* Returns the function of the most unbalanced hot line that has no scenario yet, or NULL. */
static const struct function_profile *next_to_relieve(const struct changes *changes,
                                                      const struct hot_lines *hot)
{
    const struct function_profile *chosen = NULL;
    double most_s = SMALLEST_EXCESS_SHARE * hot->main_thread_s;
    for (size_t i = 0; i < hot->count; i++) {
        const struct user_line *line = &hot->list[i].line;
        double excess_s = line->time_s - hot->list[i].mean_s;
        if (excess_s > most_s && line->on_main_thread && line->function &&
            strcmp(line->function->name, "<module>") != 0 &&
            !find_relief(changes, line->function)) {
            chosen = line->function;
            most_s = excess_s;
        }
    }
    return chosen;
}

static double sampled_mean_work_s(const struct change *change, const struct profile *profile,
                                  const struct own_code *own)
{
    double sum_s = 0;
    FOR_EACH (rank, profile->ranks)
        if (rank->weight > 0)
            sum_s += rank->weight * factors_measure_target(change, profile, own, rank->rank).work_s;
    return sum_s / (double)profile->ranks_present;
}

static void add_reliefs(struct changes *changes, const struct profile *profile,
                        const struct own_code *own, const struct hot_lines *hot)
{
    for (int scenario = SCENARIO_OF_FIRST_RELIEF; scenario < SCENARIO_OF_FIRST_LINE; scenario++) {
        const struct function_profile *function = next_to_relieve(changes, hot);
        if (!function)
            return;
        struct change *change = &changes->list[changes->count++];
        *change =
            (struct change){.kind = CHANGE_RELIEVE, .scenario = scenario, .function = function->id};
        change->mean_s = sampled_mean_work_s(change, profile, own);
    }
}

static void add_cures(struct changes *changes, const struct profile *profile)
{
    if (profile->facts.ranks < 2)
        return;
    changes->list[changes->count++] =
        (struct change){.kind = CHANGE_AT_ONCE, .scenario = SCENARIO_AT_ONCE};
    struct change *change = &changes->list[changes->count++];
    *change = (struct change){.kind = CHANGE_SCALE, .scenario = SCENARIO_WITHOUT_BARRIERS};
    TEXT_SET(change->name, "%s", profile->uses_torch ? "gloo:barrier" : "MPI_Barrier");
}

bool predictions_plan(struct changes *changes, const struct profile *profile,
                      const struct own_code *own, const struct hot_lines *hot)
{
    if (predictions_obstacle(profile)) {
        changes->count = 0;
        return true;
    }
    for (int i = 0; i < changes->count; i++) {
        struct change *change = &changes->list[i];
        if ((change->kind == CHANGE_RANK && !complete_rank(change, profile)) ||
            (change_has_target(change) && !complete_target(change, profile, own)))
            return false;
    }
    add_cures(changes, profile);
    add_reliefs(changes, profile, own, hot);
    add_hot_lines(changes, hot);
    return !profile->trace->failure.text[0];
}

/* A call whose other side is not known keeps its waiting, whatever is changed. */
const char *predictions_refusal(const struct replay *replay, const struct profile *profile)
{
    const char *obstacle = predictions_obstacle(profile);
    if (obstacle)
        return obstacle;
    const struct replay_fidelity *fidelity = &replay->fidelity;
    double most_ns = MOST_INFIDELITY_SHARE * profile->facts.runtime_s * 1e9;
    if ((double)fidelity->shift_ns > most_ns)
        return "correcting the ranks' clocks makes the unchanged replay over 1% too long";
    if (replay->sample.is_thinned && !(replay->sample.share > 0))
        return "the ranks' thinned timelines have no stretch in common";
    if (replay->sample.overrated_s >
        MOST_OVERRATED_SHARE * (double)profile->facts.ranks * profile->facts.runtime_s)
        return "the thinned timeline's stretches are too short for the run's waits";
    /* Calls at the edges of a replayed part lack their other sides by design. */
    if (replay_sample_is_part(&replay->sample))
        return NULL;
    if ((double)fidelity->missing_ns > most_ns)
        return "calls that took over 1% of the runtime are missing from the timeline";
    const struct replay_counts *counts = &replay->counts;
    if ((double)counts->unmatched_messages > MOST_UNMATCHED_SHARE * (double)counts->messages ||
        (double)counts->unmatched_collectives > MOST_UNMATCHED_SHARE * (double)counts->collectives)
        return "over 1% of the messages or collectives could not be matched";
    bool is_unexplained = (double)fidelity->unexplained_ns > most_ns;
    if (is_unexplained && (counts->unmatched_messages || counts->unmatched_collectives))
        return "calls that took over 1% of the runtime could not be matched";
    if (is_unexplained ||
        (double)counts->required_not_seen > MOST_UNMATCHED_SHARE * (double)counts->required)
        return "the ranks' clocks disagree, so calls end before their other sides begin";
    return NULL;
}

double predictions_saving_s(const struct replay *replay, const struct profile *profile,
                            int scenario)
{
    bool is_planned = false;
    for (int i = 0; replay->changes && i < replay->changes->count; i++)
        is_planned |= replay->changes->list[i].scenario == scenario;
    if (!is_planned || replay->measured_end_ns == INT64_MIN || predictions_refusal(replay, profile))
        return NAN;
    double saving_ns = (double)replay->measured_end_ns - (double)replay->changed_end_ns[scenario];
    return fmin(saving_ns / 1e9 * replay_sample_time_scale(&replay->sample),
                profile->facts.runtime_s);
}

double predictions_relief_s(const struct replay *replay, const struct profile *profile,
                            const struct function_profile *function)
{
    const struct change *change = find_relief(replay->changes, function);
    if (!change)
        return NAN;
    return predictions_saving_s(replay, profile, change->scenario);
}
