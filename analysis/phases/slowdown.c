#include "analysis/phases/slowdown.h"

#include "analysis/phases/share_shifts.h"
#include "analysis/phases/step_costs.h"

#include <math.h>

enum { MOST_RANKS = 4096, MOST_SHIFTS = 2, RECENT_S = 120, SHORTEST_LOOP_S = 4 };
#define EXPLAINING_SHARE 0.5  /* a share of a step's growth */
#define LEAST_STEP_SHARE 0.08 /* a line must prolong a step by this share */
/* Steps that vary too much to show a change by themselves must still grow by this factor. */
#define LEAST_BLURRED_GROWTH 1.02
/* A machine slows some code more than other code, but seldom by this much more. */
#define BEYOND_MACHINE 1.7
#define BEYOND_STEADY_MACHINE 2
#define SLEEPING_SHARE 0.9
#define LEAST_DEVIATIONS 4 /* of a line's share of the samples, from what it was before */
/* The rank's other work tells the machine's speed if it is this share of a step. */
#define LEAST_OTHERS_SHARE 0.1

static double growth_s(const struct step_change *change)
{
    return change->after_s - change->before_s;
}

/*
 * Returns how many times as long the rank's work would take now, had only its core become slower.
 */
static double machine_ratio(const struct step_costs *costs, const struct step_cost *cost,
                            const struct step_change *change)
{
    const struct step_cost *all = cost->site ? &costs->running : &costs->timed;
    double others_before_s = all->before_s - cost->before_s;
    double others_after_s = all->after_s - cost->after_s;
    double ratio = fmax(costs->probe_ratio, 1);
    if (others_before_s >= LEAST_OTHERS_SHARE * change->before_s)
        ratio = fmax(ratio, others_after_s / others_before_s);
    return ratio;
}

static bool is_beyond_chance(const struct step_costs *costs, const struct step_cost *line,
                             const struct step_change *change)
{
    return share_shifts_deviations(line->before_s / change->before_s, costs->samples_before,
                                   line->after_s / change->after_s,
                                   costs->samples_after) >= LEAST_DEVIATIONS;
}

/* A thread loses its core anywhere in its work, but most often as it wakes. */
static double further_queued_s(const struct step_costs *costs, const struct step_cost *cost,
                               const struct step_change *change)
{
    double share = fmin(2 * cost->after_s / change->after_s, 1);
    if (cost->asleep_after_s > 0)
        return costs->further_queued_s;
    return costs->further_queued_s * share;
}

static bool is_cause(const struct step_costs *costs, const struct step_cost *cost,
                     const struct step_change *change)
{
    double queued_s = further_queued_s(costs, cost, change);
    double needed_s = LEAST_STEP_SHARE * change->before_s;
    if (step_cost_excess_s(cost) - queued_s < needed_s)
        return false;
    for (int part = 0; part < STEP_COST_PARTS; part++)
        if (cost->parts_s[part] - cost->before_s < step_cost_excess_s(cost) / 3)
            return false;
    if (cost->site && !is_beyond_chance(costs, cost, change))
        return false;
    /* No machine prolongs a sleep. */
    if (cost->asleep_after_s >= SLEEPING_SHARE * cost->after_s)
        return true;
    double ratio = (cost->after_s - queued_s) / cost->before_s;
    double of_machine = machine_ratio(costs, cost, change);
    /* A machine that disturbs a program seldom disturbs all steps alike. */
    if (!cost->site && change->is_steady)
        return ratio - 1 >= BEYOND_STEADY_MACHINE * (of_machine - 1);
    return ratio >= BEYOND_MACHINE * of_machine;
}

static const struct step_cost *find_cause(const struct step_costs *costs,
                                          const struct step_cost *first, size_t count,
                                          const struct step_change *change)
{
    const struct step_cost *cause = NULL;
    for (size_t i = 0; i < count; i++)
        if (is_cause(costs, &first[i], change) &&
            (!cause || step_cost_excess_s(&first[i]) > step_cost_excess_s(cause)))
            cause = &first[i];
    return cause;
}

static const struct function_profile *most_grown_line(const struct step_costs *costs,
                                                      const struct function_profile *function)
{
    const struct step_cost *most = NULL;
    FOR_EACH (line, costs->lines)
        if (line->function == function &&
            (!most || step_cost_excess_s(line) > step_cost_excess_s(most)))
            most = line;
    return most ? most->site : NULL;
}

static void offer(struct slowdown *best, struct slowdown offered)
{
    if (offered.cause > best->cause ||
        (offered.cause == best->cause && offered.excess_s > best->excess_s)) {
        offered.change = best->change;
        *best = offered;
    }
}

static void offer_code(struct slowdown *best, const struct step_costs *costs,
                       const struct step_cost *cause)
{
    if (!cause)
        return;
    const struct function_profile *site = cause->site;
    if (!site)
        site = most_grown_line(costs, cause->function);
    offer(best, (struct slowdown){.cause = SLOWDOWN_CODE,
                                  .rank = costs->rank,
                                  .line = {.function = cause->function, .site = site},
                                  .excess_s = step_cost_excess_s(cause)});
}

static void offer_machine(struct slowdown *best, const struct step_costs *costs)
{
    double slower_s = fmax(costs->probe_ratio - 1, 0) * costs->running.before_s;
    double needed_s = EXPLAINING_SHARE * growth_s(&best->change);
    /* Work that ends at a set time, or a sleep, takes no longer on a slower core. */
    slower_s = fmin(slower_s, step_cost_excess_s(&costs->running));
    if (costs->further_queued_s >= needed_s)
        offer(best, (struct slowdown){.cause = SLOWDOWN_LOST_CORE,
                                      .rank = costs->rank,
                                      .excess_s = costs->further_queued_s});
    else if (costs->further_queued_s + slower_s >= needed_s)
        offer(best, (struct slowdown){.cause = SLOWDOWN_SLOWER_CORE,
                                      .rank = costs->rank,
                                      .excess_s = costs->further_queued_s + slower_s});
}

/* Samples are too few to tell a small growth of a long line, but its function's calls are timed. */
static bool look_at_functions(struct slowdown *slowdown, struct user_lines *lines, int64_t rank)
{
    struct step_costs costs;
    const struct step_change *change = &slowdown->change;
    bool well = step_costs_sample(&costs, lines->profile, &lines->own, rank, change) &&
                step_costs_time_functions(&costs, lines->profile, &lines->own, change);
    if (well)
        offer_code(slowdown, &costs,
                   find_cause(&costs, costs.functions.items, costs.functions.count, change));
    step_costs_free(&costs);
    return well;
}

static bool explain(struct slowdown *slowdown, struct user_lines *lines, const rank_sample *sample)
{
    const struct step_change *change = &slowdown->change;
    int64_t most_grown_rank = -1;
    double most_grown_s = 0;
    bool well = true;
    for (size_t i = 0; i < sample->count && well; i++) {
        struct step_costs costs;
        well = step_costs_sample(&costs, lines->profile, &lines->own, sample->items[i].rank->rank,
                                 change);
        offer_code(slowdown, &costs,
                   find_cause(&costs, costs.lines.items, costs.lines.count, change));
        offer_machine(slowdown, &costs);
        double grown_s = step_cost_excess_s(&costs.useful);
        if (grown_s > most_grown_s) {
            most_grown_s = grown_s;
            most_grown_rank = costs.rank;
        }
        step_costs_free(&costs);
    }
    if (well && slowdown->cause != SLOWDOWN_CODE && most_grown_rank >= 0)
        well = look_at_functions(slowdown, lines, most_grown_rank);
    return well;
}

static bool compare_ranks(struct slowdown *slowdown, struct user_lines *lines,
                          const rank_sample *sample)
{
    size_t grown_ranks = 0;
    bool well = true;
    for (size_t i = 0; i < sample->count && well; i++) {
        struct step_costs costs;
        well = step_costs_sample(&costs, lines->profile, &lines->own, sample->items[i].rank->rank,
                                 &slowdown->change);
        double grown_s = 0;
        FOR_EACH (line, costs.lines)
            if (line->site == slowdown->line.site)
                grown_s += step_cost_excess_s(line);
        grown_ranks += grown_s >= EXPLAINING_SHARE * slowdown->excess_s;
        step_costs_free(&costs);
    }
    slowdown->is_on_most_ranks = grown_ranks > 1 && 2 * grown_ranks > sample->count;
    return well;
}

static void describe_line(struct slowdown *slowdown, struct user_lines *lines)
{
    if (!slowdown->line.site)
        return;
    struct user_line line =
        user_lines_first(lines, slowdown->rank, -1, user_lines_at_site, slowdown->line.site);
    if (line.site)
        slowdown->line = line;
}

/* Adds the changes at which a line's share grew, in the whole loop and in its last minutes. */
static int add_shifts(struct step_change *changes, const step_windows *windows,
                      const struct user_lines *lines)
{
    if (!windows->count)
        return 0;
    struct interval loop = {windows->items[0].interval.from_ns,
                            windows->items[windows->count - 1].interval.to_ns};
    struct interval recent = {loop.to_ns - RECENT_S * INT64_C(1000000000), loop.to_ns};
    const struct interval tried[MOST_SHIFTS] = {loop, recent};
    int count = 0;
    for (int i = 0; i < MOST_SHIFTS; i++) {
        if (tried[i].from_ns < loop.from_ns ||
            (double)(loop.to_ns - loop.from_ns) < SHORTEST_LOOP_S * 1e9)
            continue;
        int64_t at_ns = share_shifts_find(lines, tried[i]);
        struct step_change *change = &changes[count];
        if (at_ns != INT64_MIN && step_times_change_at(change, windows, tried[i].from_ns, at_ns) &&
            change->after_s >= LEAST_BLURRED_GROWTH * change->before_s)
            count++;
    }
    return count;
}

bool slowdown_find(struct slowdown *slowdown, const step_windows *windows, struct user_lines *lines)
{
    const struct profile *profile = lines->profile;
    struct step_change changes[MOST_STEP_CHANGES + MOST_SHIFTS];
    *slowdown = (struct slowdown){.rank = TRACE_UNKNOWN};
    int count = step_times_find_changes(windows, changes);
    if (count < 0)
        return trace_out_of_memory(profile->trace);
    count += add_shifts(&changes[count], windows, lines);
    if (!count)
        return !profile->trace->failure.text[0];
    rank_sample sample = {0};
    bool well = profile_choose_ranks(&sample, profile, MOST_RANKS, NULL);
    /* The changes with the longest past come first, and are the best known. */
    for (int i = 0; i < count && well && slowdown->cause != SLOWDOWN_CODE; i++) {
        struct slowdown tried = {
            .cause = SLOWDOWN_UNEXPLAINED, .change = changes[i], .rank = TRACE_UNKNOWN};
        well = explain(&tried, lines, &sample);
        if (tried.cause > slowdown->cause && (tried.cause == SLOWDOWN_CODE || changes[i].is_clear))
            *slowdown = tried;
    }
    if (well && slowdown->line.site)
        well = compare_ranks(slowdown, lines, &sample);
    free(sample.items);
    describe_line(slowdown, lines);
    return well;
}

bool slowdown_is_partly_explained(const struct slowdown *slowdown)
{
    return slowdown->cause == SLOWDOWN_CODE &&
           slowdown->excess_s < EXPLAINING_SHARE * growth_s(&slowdown->change);
}

double slowdown_lost_s(const struct slowdown *slowdown)
{
    const struct step_change *change = &slowdown->change;
    double steps = (double)(change->after.to_ns - change->after.from_ns) / 1e9 / change->after_s;
    if (slowdown->cause == SLOWDOWN_CODE &&
        (!change->is_clear || slowdown_is_partly_explained(slowdown)))
        return steps * slowdown->excess_s;
    return steps * growth_s(change);
}
