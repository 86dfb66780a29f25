#include "analysis/findings/blame.h"

#include "analysis/findings/awaited_work.h"
#include "analysis/findings/callees.h"
#include "analysis/findings/master.h"
#include "analysis/findings/separate_lines.h"
#include "analysis/findings/slow_cores.h"
#include "analysis/findings/undisturbed.h"
#include "common/rank_list.h"

#include <math.h>

/* An imbalance moves unless one rank's excess explains this share of it. */
#define EXPLAINING_SHARE 0.6
#define CLEARLY_MORE 1.15 /* a ratio that is beyond the samples' own error */
/* An excess of less than this share of its function's time is blurred by chance. */
#define LONG_FUNCTION_SHARE 0.25
enum { CAUSES_LOOKED_AT = 6 };

/*
 * Finds the call site where others wait most for the excess, the ranks that wait a
 * notable time for it, and the one that waits longest.
 */
static bool name_waiters(struct excess *excess, const struct evidence *evidence)
{
    const struct waits *waits = evidence->waits;
    size_t ranks = (size_t)evidence->profile->facts.ranks;
    bool *members = calloc(ranks, sizeof *members);
    int64_t *by_rank = calloc(ranks, sizeof *by_rank);
    int64_t *by_site = calloc(waits->sites.count + 1, sizeof *by_site);
    int64_t own_ns = 0; /* the slow rank may at times wait for the same function */
    bool well = members && by_rank && by_site;
    for (size_t i = 0; i < waits->delays.count && well; i++) {
        const struct delay *delay = &waits->delays.items[i];
        if (delay->cause != excess->function)
            continue;
        if (delay->rank == excess_rank(excess)) {
            own_ns += delay->ns;
        } else {
            by_rank[delay->rank] += delay->ns;
            by_site[delay->site] += delay->ns;
        }
    }
    excess->wait_s = fmax(excess->wait_s - (double)own_ns / 1e9, excess->removal_s);
    int64_t most_ns = 0;
    for (size_t i = 0; i < waits->sites.count && well; i++) {
        if (by_site[i] > most_ns) {
            most_ns = by_site[i];
            excess->waited_at = &waits->sites.items[i];
        }
    }
    for (size_t rank = 0; rank < ranks && well; rank++)
        if (by_rank[rank] > by_rank[excess->most_waiting])
            excess->most_waiting = (int64_t)rank;
    for (size_t rank = 0; rank < ranks && well; rank++)
        members[rank] = by_rank[rank] > by_rank[excess->most_waiting] / 10;
    if (well && !waits->replay.sample.weights)
        rank_list_format(excess->waiters, sizeof excess->waiters, members, ranks);
    free(members);
    free(by_rank);
    free(by_site);
    return well || trace_out_of_memory(evidence->profile->trace);
}

/*
 * These sums cover the ranks that the cause's rank is compared with: those of its role, or else
 * all.
 */
struct comparison {
    bool within_role;
    bool master_takes_part;
    double ranks;
    double time_s;
    double critical_s;
    double wait_s;
};

static bool shares_its_role(const struct roles *roles, int64_t rank)
{
    int role = roles->count ? roles->by_rank[rank] : -1;
    return role >= 0 && roles->roles[role].count > 1;
}

static struct comparison compare(const struct evidence *evidence, const struct cause *first)
{
    const struct roles *roles = evidence->roles;
    int role = roles->count ? roles->by_rank[first->rank] : -1;
    struct comparison sums = {.within_role = shares_its_role(roles, first->rank)};
    sums.ranks = (double)evidence->profile->facts.ranks;
    if (sums.within_role)
        sums.ranks = (double)roles->roles[role].count;
    FOR_EACH (cause, evidence->waits->causes) {
        if (cause->function != first->function ||
            (sums.within_role && roles->by_rank[cause->rank] != role))
            continue;
        sums.master_takes_part |= cause->rank == evidence->master->rank;
        sums.time_s +=
            cause->time_s * replay_sample_weight(&evidence->waits->replay.sample, cause->rank);
        sums.critical_s += cause->critical_s;
        sums.wait_s += cause->wait_s;
    }
    return sums;
}

/*
 * In a long function, such as a script's body, chance differences elsewhere blur the totals. Lines
 * that the rank has to itself, and that explain the waiting, are then the better measure.
 */
static double excess_of_own_lines(const struct evidence *evidence, const struct cause *cause)
{
    const struct profile *profile = evidence->profile;
    double wait_s = cause->wait_s / (double)(profile->facts.ranks - 1);
    const struct rank_profile *other = NULL;
    FOR_EACH (rank, profile->ranks)
        if (rank->rank != cause->rank && (!other || rank->useful_s < other->useful_s))
            other = rank;
    if (!other || !cause->function || !evidence_may_matter(evidence, wait_s))
        return 0;
    user_line_list lines = user_lines_list(evidence->lines, cause->rank, other->rank,
                                           user_lines_in_function, cause->function);
    double excess_s = 0;
    for (size_t i = 0; i < lines.count && lines.items[i].excess_s > 0; i++) {
        bool is_alone = lines.items[i].excess_s > 0.99 * lines.items[i].time_s;
        if (!i && !is_alone)
            break;
        if (is_alone)
            excess_s += lines.items[i].excess_s;
    }
    free(lines.items);
    if (fmin(excess_s, wait_s) > EXPLAINING_SHARE * fmax(excess_s, wait_s))
        return fmin(excess_s, wait_s);
    return 0;
}

/*
 * Balancing a function would save its time on the critical path less its mean over the ranks.
 * Removing the excess would save its time on that path less its mean over the other ranks.
 */
static struct excess measure(const struct evidence *evidence, const struct cause *first)
{
    struct comparison sums = compare(evidence, first);
    bool has_master = evidence->master->rank >= 0;
    bool is_workers = has_master && !sums.master_takes_part && !sums.within_role;
    double ranks = sums.ranks;
    if (is_workers && sums.ranks > 2)
        ranks = sums.ranks - 1;
    struct excess excess = {
        .shape = EXCESS_STEADY,
        .slow_rank = first->rank,
        .function = first->function,
        .site = first->site < 0 ? NULL : &evidence->profile->functions[first->site],
        .is_among_all = !has_master && !sums.within_role,
        .time_s = first->time_s,
        .mean_s = sums.time_s / ranks,
        .excess_s = first->time_s - (sums.time_s - first->time_s) / (ranks - 1),
        .balancing_s = fmin(sums.critical_s - sums.time_s / ranks, sums.wait_s),
        .wait_s = sums.wait_s,
    };
    excess.removal_s = fmin(excess.balancing_s * ranks / (ranks - 1), sums.wait_s);
    double line_s = is_workers || sums.within_role ? 0 : excess_of_own_lines(evidence, first);
    bool is_long = excess.excess_s < LONG_FUNCTION_SHARE * first->time_s;
    if (line_s > (is_long ? EXPLAINING_SHARE : CLEARLY_MORE) * excess.excess_s && line_s > 0) {
        excess.shape = EXCESS_ALONE;
        excess.excess_s = line_s;
        excess.removal_s = line_s;
        excess.balancing_s = line_s * (ranks - 1) / ranks;
    } else if (excess.excess_s < EXPLAINING_SHARE * excess.removal_s) {
        excess.shape = EXCESS_MOVING;
    } else {
        excess.removal_s = fmin(excess.removal_s, excess.excess_s);
        excess.balancing_s = fmin(excess.balancing_s, excess.excess_s * (ranks - 1) / ranks);
        if (first->time_s > 0.99 * sums.time_s && !sums.within_role && first->function)
            excess.shape = EXCESS_ALONE;
    }
    return excess;
}

static bool describe(struct excess *excess, const struct evidence *evidence)
{
    if (!name_waiters(excess, evidence))
        return false;
    if (excess->waited_at)
        excess->wait_line =
            user_lines_of_call(evidence->lines, excess->most_waiting, excess->waited_at->function,
                               excess->waited_at->site);
    if (!excess->function)
        return true;
    int64_t baseline = -1;
    if (excess->shape != EXCESS_MOVING)
        baseline = excess->most_waiting;
    if (!callees_describe(excess, evidence->profile, &evidence->lines->own, baseline))
        return false;
    if (excess->shape == EXCESS_STEADY && excess->library && excess->library->ranks_calling == 1 &&
        !shares_its_role(evidence->roles, excess->slow_rank))
        excess->shape = EXCESS_ALONE;
    excess->cause_line = user_lines_first(evidence->lines, excess->slow_rank, baseline,
                                          user_lines_in_function, excess->function);
    return true;
}

static bool add_cause(struct excesses *excesses, const struct evidence *evidence,
                      const struct cause *cause)
{
    struct excess whole = measure(evidence, cause);
    if (!evidence_may_matter(evidence, fmax(whole.removal_s, whole.balancing_s)))
        return true;
    if (!describe(&whole, evidence))
        return false;
    whole.doubt = undisturbed_judge_excess(evidence, &whole);
    slow_cores_judge(&whole, evidence);
    struct excess parts[MOST_SEPARATE_LINES];
    size_t count = separate_lines_split(parts, &whole, evidence);
    for (size_t i = 0; i < count; i++) {
        awaited_work_follow(&parts[i], evidence);
        if (!ARRAY_PUSH(excesses->list, parts[i]))
            return trace_out_of_memory(evidence->profile->trace);
    }
    return true;
}

bool blame_measure(struct excesses *excesses, const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    const struct waits *waits = evidence->waits;
    /* It is no imbalance if a master waits for its only worker. */
    if (profile->facts.ranks < 2 ||
        (profile->facts.ranks == 2 && master_is_saturated(evidence->master)))
        return true;
    const struct function_profile *seen[CAUSES_LOOKED_AT];
    size_t seen_count = 0;
    FOR_EACH (cause, waits->causes) {
        const struct function_profile *function = cause->function;
        if (!(cause->wait_s > 0) || seen_count == CAUSES_LOOKED_AT)
            break;
        bool repeats = false;
        for (size_t i = 0; i < seen_count; i++)
            repeats |= seen[i] == function;
        if (repeats)
            continue;
        seen[seen_count++] = function;
        if (function && (function_communicates(function) || function->is_import))
            continue;
        if (!add_cause(excesses, evidence, cause))
            return false;
    }
    return true;
}
