#include "analysis/ledger/poll_rows.h"

#include <math.h>

/*
 * A row's distance from the polls is counted in lines, and each of these penalties outweighs the
 * one before it.
 */
enum {
    UNKNOWN_LINE = 1000,
    UNKNOWN_CLASS = 100000,
    OUTSIDE_LOOP = 1000000,
    WRONG_CLASS = 10000000
};

/* A member is a function of the program's own that takes part in a loop of polls. */
struct member {
    const struct function_profile *function;
    int64_t poll_line; /* 0 if it does not poll itself */
    bool is_helper;    /* the loop calls it in every turn, so all of it lies within the loop */
};

typedef ARRAY(struct member) member_list;

static bool is_beneath(const struct rows *nodes, int64_t node, int64_t ancestor)
{
    while (node > ancestor)
        node = nodes->numbers[NODES_parent][node];
    return node == ancestor;
}

/* The loop is in the nearest caller that is called much less often than the poll. */
static bool add_loop(member_list *members, const struct rank_timeline *timeline,
                     const struct own_code *own, int64_t poll)
{
    const struct profile *profile = timeline->profile;
    const struct rows *nodes = &timeline->nodes;
    int64_t *const *column = nodes->numbers;
    int64_t many_calls = (column[NODES_calls][poll] + 1) / 2;
    int64_t holder = poll;
    while (column[NODES_parent][holder] >= 0 && column[NODES_calls][holder] >= many_calls)
        holder = column[NODES_parent][holder];
    int64_t site = column[NODES_site][poll];
    struct member poller = {.function = own_code_above(own, profile, nodes, poll)};
    if (site >= 0 && own_code_has(own, &profile->functions[site]))
        poller.poll_line = profile->functions[site].line;
    struct member holding = {.function = own_code_above(own, profile, nodes, holder)};
    bool well = ARRAY_PUSH(*members, poller) && ARRAY_PUSH(*members, holding);
    for (int64_t i = holder + 1; i < (int64_t)nodes->count && well; i++) {
        struct member helper = {.function = rank_timeline_function(timeline, i), .is_helper = true};
        if (column[NODES_calls][i] >= many_calls && is_beneath(nodes, i, holder) &&
            own_code_defines(own, helper.function))
            well = ARRAY_PUSH(*members, helper);
    }
    return well;
}

static int64_t lines_from_polls(const struct ledger_row *row, const member_list *members)
{
    int64_t least = OUTSIDE_LOOP;
    FOR_EACH (member, *members) {
        if (member->function != row->function)
            continue;
        int64_t lines = member->is_helper ? 0 : UNKNOWN_LINE;
        if (member->poll_line && row->site)
            lines = llabs(row->site->line - member->poll_line);
        if (lines < least)
            least = lines;
    }
    return least;
}

/* Returns -1 for a row that cannot hold the time. */
static int64_t distance_of(const struct ledger_row *row, const member_list *members, bool sleeps)
{
    if (row->thread || ledger_class_is_measured(row->time_class) || !(row->in_runtime_s > 0))
        return -1;
    int64_t distance = lines_from_polls(row, members);
    if (row->time_class == LEDGER_UNSAMPLED)
        return distance + UNKNOWN_CLASS;
    bool is_off_core = row->time_class == LEDGER_ASLEEP || row->time_class == LEDGER_BLOCKED;
    if (is_off_core != sleeps)
        return distance + WRONG_CLASS;
    return distance;
}

struct candidate {
    size_t row;
    int64_t distance;
};

typedef ARRAY(struct candidate) candidate_list;

static int nearest_first(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    return ORDER(a->distance, b->distance) ?: ORDER(a->row, b->row);
}

static bool split_row(ledger_rows *rows, size_t index, double share)
{
    struct ledger_row *row = &rows->items[index];
    struct ledger_row waiting = *row;
    row->estimated = waiting.estimated = true;
    waiting.time_class = LEDGER_COMMUNICATION;
    waiting.time_s = waiting.in_runtime_s = share * row->in_runtime_s;
    row->time_s -= waiting.time_s;
    row->in_runtime_s -= waiting.time_s;
    return ARRAY_PUSH(*rows, waiting);
}

/* Rows that are equally near give up the same share of their time. */
static bool take_from_nearest(ledger_rows *rows, size_t first_row, const member_list *members,
                              double wanted_s, bool sleeps)
{
    candidate_list candidates = {0};
    bool well = true;
    for (size_t i = first_row; i < rows->count && well; i++) {
        struct candidate candidate = {i, distance_of(&rows->items[i], members, sleeps)};
        well = candidate.distance < 0 || ARRAY_PUSH(candidates, candidate);
    }
    SORT(candidates, nearest_first);
    for (size_t next = 0; next < candidates.count && wanted_s > LEDGER_SHORTEST_S && well;) {
        const struct candidate *all = candidates.items;
        size_t end = next;
        double offered_s = 0;
        for (; end < candidates.count && all[end].distance == all[next].distance; end++)
            offered_s += rows->items[all[end].row].in_runtime_s;
        for (; next < end && well; next++)
            well = split_row(rows, all[next].row, fmin(wanted_s / offered_s, 1));
        wanted_s -= offered_s;
    }
    free(candidates.items);
    return well;
}

bool poll_rows_reclassify(ledger_rows *rows, size_t first_row, const struct rank_profile *rank,
                          const struct rank_timeline *timeline, int64_t main_thread,
                          const struct own_code *own)
{
    if (!(rank->between_polls_s > 0))
        return true;
    member_list members = {0};
    bool well = true;
    for (int64_t i = 0; i < (int64_t)timeline->nodes.count && well; i++)
        if (timeline->nodes.numbers[NODES_thread][i] == main_thread &&
            (rank_timeline_function(timeline, i)->traits & TRAIT_POLLS))
            well = add_loop(&members, timeline, own, i);
    double spinning_s = rank->between_polls_s - rank->asleep_between_polls_s;
    well = well && take_from_nearest(rows, first_row, &members, rank->asleep_between_polls_s, true);
    well = well && take_from_nearest(rows, first_row, &members, spinning_s, false);
    free(members.items);
    return well;
}
