#include "analysis/what_if/factors.h"

#include "analysis/totals/rank_sample.h"
#include "analysis/what_if/balancing.h"

#include <math.h>
#include <sys/param.h>

enum { MOST_POOLED_RANKS = 16 };

/* A term is what one change does to one host. */
struct term {
    int scenario;
    double share;
    double factor;
    struct interval when;
    size_t next; /* the place + 1 of the host's next term, or 0 */
};

struct rank_terms {
    struct target_shares shares;
    int64_t number;
    ARRAY(struct term) list;
    size_t *first_by_node;         /* a place + 1, or 0 */
    double *balancing_factors;     /* by node */
    struct growth_shares in_waits; /* see factors_of_waits */
    bool works_in_waits;
};

static bool add_term(struct rank_terms *rank, size_t node, struct term term)
{
    term.next = rank->first_by_node[node];
    if (!ARRAY_PUSH(rank->list, term))
        return false;
    rank->first_by_node[node] = rank->list.count;
    return true;
}

static bool scale_all_work(struct rank_terms *rank, int scenario, double factor)
{
    struct term term = {.scenario = scenario, .share = 1, .factor = factor, .when = INTERVAL_ALL};
    for (size_t i = 0; i < rank->shares.nodes->count; i++) {
        const struct node_share *node = &rank->shares.by_node[i];
        if (node->host == (int64_t)i && !node->communicates && !node->is_folded &&
            !add_term(rank, i, term))
            return false;
    }
    return true;
}

/* The rank does this work as it would have waited. What is left over lengthens its other work. */
static bool take_over_work(struct rank_terms *rank, int scenario, double work_s)
{
    int64_t *const *column = rank->shares.profile->rank_rows.numbers;
    double waiting_s = (double)column[RANKS_mpi_ns][rank->number] / 1e9;
    double useful_s = (double)column[RANKS_useful_ns][rank->number] / 1e9;
    FOR_EACH (sample, rank->shares.samples.list)
        if (sample->on_main_thread && sample->state == SAMPLE_ASLEEP)
            waiting_s += sample->time_s;
    if (waiting_s > 0) {
        rank->in_waits.of[scenario] += (float)fmin(work_s / waiting_s, 1);
        rank->works_in_waits = true;
    }
    if (work_s <= waiting_s || useful_s <= 0)
        return true;
    return scale_all_work(rank, scenario, 1 + (work_s - waiting_s) / useful_s);
}

static bool change_target(struct rank_terms *rank, const struct change *change, int number)
{
    struct target_time time = target_shares_find(&rank->shares, change, number);
    struct term term = {.scenario = change->scenario, .factor = change->factor};
    if (change->kind == CHANGE_RELIEVE)
        term.factor = time.work_s > change->mean_s ? 0 : 1;
    if (change->kind == CHANGE_EXCESS)
        term.factor = 1 - (1 - change->factor) * fmax(1 - change->mean_s / time.work_s, 0);
    if (change->kind == CHANGE_BALANCE) {
        double further_s = balancing_find_factors(&rank->shares, number, time.work_s,
                                                  change->mean_s, rank->balancing_factors);
        if (isnan(further_s) ||
            (further_s > 0 && !take_over_work(rank, change->scenario, further_s)))
            return false;
    }
    for (size_t i = 0; i < rank->shares.nodes->count; i++) {
        const struct node_target *target = &rank->shares.targets[i];
        if (!(target->share > 0) ||
            !change_applies_to(change, rank->shares.by_node[i].communicates))
            continue;
        term.share = target->share;
        term.when = target->is_placed ? rank->shares.when : INTERVAL_ALL;
        if (change->kind == CHANGE_BALANCE)
            term.factor = rank->balancing_factors[i];
        if (term.factor != 1 && !add_term(rank, i, term))
            return false;
    }
    return true;
}

static bool change_rank(struct rank_terms *rank, const struct change *change)
{
    enum change_kind applying = CHANGE_OTHER_RANKS;
    if (change->rank == rank->number)
        applying = CHANGE_RANK;
    if (change->kind == applying)
        return scale_all_work(rank, change->scenario, change->factor);
    if (change->kind != CHANGE_OWN_CORES)
        return true;
    const struct rank_profile *times = &rank->shares.profile->ranks.items[rank->number];
    if (!(times->descheduled_s > 0 && times->useful_s > 0))
        return true;
    double running_share = fmax(1 - times->descheduled_s / times->useful_s, 0);
    return scale_all_work(rank, change->scenario, running_share);
}

/* A call is shortened as it ends, which would be too late for any communication within it. */
static bool can_cap(const struct target_shares *rank, size_t node, int64_t function)
{
    int64_t *const *column = rank->nodes->numbers;
    return column[NODES_function][node] == function && rank->by_node[node].is_on_main_thread &&
           !rank->by_node[node].holds_communication &&
           !(column[NODES_flags][node] & NODE_RECURSIVE);
}

static struct call_caps *add_caps(struct factors *factors, uint64_t path)
{
    uint64_t place = map_get(&factors->cap_by_path, path);
    if (place)
        return &factors->caps.items[place - 1];
    struct call_caps none;
    for (int i = 0; i < SCENARIOS; i++)
        none.ns[i] = INFINITY;
    if (!ARRAY_PUSH(factors->caps, none) ||
        !map_put(&factors->cap_by_path, path, factors->caps.count))
        return NULL;
    return &factors->caps.items[factors->caps.count - 1];
}

static bool cap_calls(struct factors *factors, const struct rank_terms *rank,
                      const struct change *change)
{
    for (size_t i = 0; i < rank->shares.nodes->count; i++) {
        if (!can_cap(&rank->shares, i, change->function))
            continue;
        struct call_caps *caps = add_caps(factors, factors->row_by_path.count + i);
        if (!caps)
            return false;
        caps->ns[change->scenario] = change->mean_s * 1e9;
    }
    return true;
}

/*
 * Returns a host's growth from one moment until any of its terms begins or ends. Changes to parts
 * of its time, such as two of its lines, add up. Changes to all of its time multiply.
 */
static struct growth_shares growth_from(const struct rank_terms *rank, size_t node, int64_t from_ns)
{
    struct growth_shares growth = {.until_ns = INT64_MAX};
    double whole[SCENARIOS];
    double parts[SCENARIOS];
    for (int i = 0; i < SCENARIOS; i++) {
        whole[i] = 1;
        parts[i] = 1;
    }
    for (size_t place = rank->first_by_node[node]; place;) {
        const struct term *term = &rank->list.items[place - 1];
        place = term->next;
        if (term->when.to_ns <= from_ns)
            continue;
        if (term->when.from_ns > from_ns) {
            growth.until_ns = MIN(growth.until_ns, term->when.from_ns);
            continue;
        }
        growth.until_ns = MIN(growth.until_ns, term->when.to_ns);
        if (term->share >= 1)
            whole[term->scenario] *= term->factor;
        else
            parts[term->scenario] += term->share * (term->factor - 1);
    }
    for (int i = 0; i < SCENARIOS; i++)
        growth.of[i] = (float)(whole[i] * MAX(parts[i], 0) - 1);
    return growth;
}

static bool add_rows(struct factors *factors, const struct rank_terms *rank)
{
    size_t first_path = factors->row_by_path.count;
    if (!ARRAY_RESERVE(factors->row_by_path, rank->shares.nodes->count + 1) ||
        (!factors->rows.count && !ARRAY_PUSH(factors->rows, (struct growth_shares){0})))
        return false;
    for (size_t i = 0; i < rank->shares.nodes->count; i++) {
        size_t host = (size_t)rank->shares.by_node[i].host;
        uint32_t row = 0;
        if (host != i)
            row = factors->row_by_path.items[first_path + host];
        if (rank->first_by_node[i])
            row = (uint32_t)factors->rows.count;
        factors->row_by_path.items[factors->row_by_path.count++] = row;
        for (int64_t from_ns = INT64_MIN; rank->first_by_node[i] && from_ns < INT64_MAX;) {
            struct growth_shares growth = growth_from(rank, i, from_ns);
            if (!ARRAY_PUSH(factors->rows, growth))
                return false;
            from_ns = growth.until_ns;
        }
    }
    return !rank->works_in_waits ||
           (map_put(&factors->waits_row_by_rank, (uint64_t)rank->number, factors->rows.count) &&
            ARRAY_PUSH(factors->rows, rank->in_waits));
}

static bool fill_pool(struct path_pool *pool, const struct changes *changes,
                      const struct profile *profile, const struct own_code *own)
{
    rank_sample sample = {0};
    struct rows nodes = {0};
    /* Without suspects the chosen ranks have like weights, so their plain sums will do. */
    bool well = rank_sample_choose(&sample, &profile->ranks,
                                   (struct rank_request){.most_ranks = MOST_POOLED_RANKS});
    for (size_t i = 0; i < sample.count && well; i++) {
        int64_t number = sample.items[i].rank->rank;
        struct target_shares rank = {.profile = profile, .own = own, .nodes = &nodes};
        well = trace_read_nodes(profile->trace, number, &nodes) &&
               target_shares_open(&rank, number, true) &&
               target_shares_add_to_pool(&rank, changes, pool);
        target_shares_close(&rank);
    }
    rows_free(&nodes);
    free(sample.items);
    return well;
}

bool factors_add_rank(struct factors *factors, const struct changes *changes,
                      const struct profile *profile, const struct own_code *own, int64_t number,
                      const struct rows *nodes)
{
    bool needs_pool = false;
    for (int i = 0; i < changes->count; i++)
        needs_pool |= target_shares_need_pool(&changes->list[i]);
    if (needs_pool && profile->facts.ranks > 1 && !factors->pool.ranks &&
        !fill_pool(&factors->pool, changes, profile, own))
        return trace_out_of_memory(profile->trace);
    struct rank_terms rank = {
        .shares = {.profile = profile, .own = own, .nodes = nodes, .pool = &factors->pool},
        .number = number};
    rank.first_by_node = calloc(nodes->count + 1, sizeof *rank.first_by_node);
    rank.balancing_factors = calloc(nodes->count + 1, sizeof *rank.balancing_factors);
    bool well = rank.first_by_node && rank.balancing_factors &&
                target_shares_open(&rank.shares, number, needs_pool);
    for (int i = 0; i < changes->count && well; i++) {
        const struct change *change = &changes->list[i];
        if (change_has_target(change))
            well = change_target(&rank, change, i);
        else if (change->kind == CHANGE_CAP)
            well = cap_calls(factors, &rank, change);
        else
            well = change_rank(&rank, change);
    }
    well = well && add_rows(factors, &rank);
    target_shares_close(&rank.shares);
    free(rank.list.items);
    free(rank.first_by_node);
    free(rank.balancing_factors);
    return well || trace_out_of_memory(profile->trace);
}

void factors_free(struct factors *factors)
{
    free(factors->rows.items);
    free(factors->row_by_path.items);
    map_free(&factors->waits_row_by_rank);
    free(factors->caps.items);
    map_free(&factors->cap_by_path);
    path_pool_free(&factors->pool);
    *factors = (struct factors){0};
}

struct target_time factors_measure_target(const struct change *change,
                                          const struct profile *profile, const struct own_code *own,
                                          int64_t number)
{
    struct rows nodes = {0};
    struct target_shares rank = {.profile = profile, .own = own, .nodes = &nodes};
    struct target_time time = {0};
    if (trace_read_nodes(profile->trace, number, &nodes) &&
        target_shares_open(&rank, number, change->line > 0))
        time = target_shares_find(&rank, change, 0);
    target_shares_close(&rank);
    rows_free(&nodes);
    return time;
}

struct cappable_calls factors_measure_calls(int64_t function, const struct profile *profile,
                                            const struct own_code *own, int64_t number)
{
    struct rows nodes = {0};
    struct target_shares rank = {.profile = profile, .own = own, .nodes = &nodes};
    struct cappable_calls sum = {0};
    bool well = trace_read_nodes(profile->trace, number, &nodes) &&
                target_shares_open(&rank, number, false);
    for (size_t i = 0; i < nodes.count && well; i++) {
        if (can_cap(&rank, i, function)) {
            sum.calls += (double)nodes.numbers[NODES_calls][i];
            sum.time_s += (double)nodes.numbers[NODES_inclusive_ns][i] / 1e9;
        }
    }
    target_shares_close(&rank);
    rows_free(&nodes);
    return sum;
}
