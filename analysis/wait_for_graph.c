#include "analysis/wait_for_graph.h"

#include "common/map.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

/* Ranks are not read at one instant, so a cycle of shorter waits may never have existed. */
#define SHORTEST_DEADLOCK_S 0.1
enum { MAX_STALLED = 8 };

static bool read_waits(struct rank_status *where, struct trace *trace, int64_t *thread)
{
    struct rows waits = {0}, communicator = {0};
    int64_t rank = where->rank->rank;
    bool well = trace_read_rank(trace, TABLE_WAITS, rank, &waits) &&
                trace_check_range(trace, TABLE_WAITS, &waits, WAITS_kind, 1, OPERATION_KIND_END) &&
                trace_check_range(trace, TABLE_WAITS, &waits, WAITS_communicator, -1,
                                  trace_rank_rows(trace, TABLE_COMMUNICATORS, rank));
    int64_t *const *column = waits.numbers;
    bool on_given_thread = false;
    for (size_t i = 0; i < waits.count; i++)
        on_given_thread |= column[WAITS_thread][i] == *thread;
    if (waits.count && !on_given_thread)
        *thread = column[WAITS_thread][0];
    for (size_t i = 0; i < waits.count && well && where->wait_count < RANK_STATUS_MAX_WAITS; i++) {
        if (column[WAITS_thread][i] != *thread)
            continue;
        where->waits[where->wait_count++] =
            (struct awaited){(enum operation_kind)column[WAITS_kind][i], column[WAITS_peer][i],
                             column[WAITS_tag][i]};
        if (where->wait_count > 1 || column[WAITS_communicator][i] < 0 ||
            !(well = trace_read(trace, TABLE_COMMUNICATORS,
                                trace->index[TABLE_COMMUNICATORS][rank] +
                                    column[WAITS_communicator][i],
                                1, &communicator)))
            continue;
        TEXT_SET(where->communicator, "%s", rows_text(&communicator, COMMUNICATORS_name, 0));
        where->communicator_id = (uint64_t)communicator.numbers[COMMUNICATORS_id][0];
        where->collective = awaited_has_peer(&where->waits[0])
                                ? 0
                                : communicator.numbers[COMMUNICATORS_collectives][0];
    }
    rows_free(&waits);
    rows_free(&communicator);
    return well;
}

static bool read_rank(struct rank_status *where, const struct profile *profile)
{
    struct trace *trace = profile->trace;
    int64_t rank = where->rank->rank;
    where->since_s = NAN;
    if (!trace_rank_rows(trace, TABLE_STACKS, rank))
        return true;
    int64_t thread = profile_main_thread(profile, rank);
    struct rows rows = {0};
    bool well = read_waits(where, trace, &thread) &&
                trace_read_rank(trace, TABLE_STACKS, rank, &rows) &&
                trace_check_range(trace, TABLE_STACKS, &rows, STACKS_function, 0,
                                  trace->rows[TABLE_FUNCTIONS]);
    for (size_t i = 0; i < rows.count && well; i++) {
        if (rows.numbers[STACKS_thread][i] != thread)
            continue;
        well = ARRAY_PUSH(where->stack, &profile->functions[rows.numbers[STACKS_function][i]]) ||
               trace_out_of_memory(trace);
        where->since_s = (double)(profile->rank_rows.numbers[RANKS_end_ns][rank] -
                                  rows.numbers[STACKS_start_ns][i]) /
                         1e9;
    }
    rows_free(&rows);
    return well;
}

static bool group_by_stack(struct wait_for_graph *graph)
{
    struct map first_with = {0};
    bool well = true;
    for (struct rank_status *where = graph->ranks; where < graph->ranks + graph->rank_count && well;
         where++) {
        uint64_t key =
            hash_bytes(where->rank->state, where->stack.items, where->stack.count * sizeof(void *));
        if (!map_get(&first_with, key))
            well = map_put(&first_with, key, (uintptr_t)where);
        where->same_stack_as = (struct rank_status *)(uintptr_t)map_get(&first_with, key);
    }
    map_free(&first_with);
    return well;
}

static int by_rank(const void *rank, const void *where)
{
    int64_t a = *(const int64_t *)rank, b = ((const struct rank_status *)where)->rank->rank;
    return (a > b) - (a < b);
}

/* Of several requests any may be the pending one, so only a peer common to all is certain. */
static void follow_messages(struct wait_for_graph *graph, struct rank_status *where)
{
    for (int i = 0; i < where->wait_count; i++)
        if (!awaited_has_peer(&where->waits[i]) || where->waits[i].peer != where->waits[0].peer)
            return;
    if (where->wait_count && where->wait_count < RANK_STATUS_MAX_WAITS)
        where->waits_for =
            bsearch(&where->waits[0].peer, graph->ranks, graph->rank_count, sizeof *where, by_rank);
}

static bool in_same_collective(const struct rank_status *a, const struct rank_status *b)
{
    return a->communicator_id == b->communicator_id && a->collective == b->collective &&
           a->stack.count && b->stack.count &&
           a->stack.items[a->stack.count - 1] == b->stack.items[b->stack.count - 1];
}

/* A member is behind if it has entered fewer collectives, or as many but waits in another kind. */
static bool is_behind(struct trace *trace, const struct rank_status *member,
                      const struct rank_status *waiting)
{
    if (member->communicator_id == waiting->communicator_id &&
        member->collective == waiting->collective)
        return true;
    struct rows rows = {0};
    bool behind = false;
    trace_read_rank(trace, TABLE_COMMUNICATORS, member->rank->rank, &rows);
    for (size_t i = 0; i < rows.count; i++)
        if ((uint64_t)rows.numbers[COMMUNICATORS_id][i] == waiting->communicator_id)
            behind = rows.numbers[COMMUNICATORS_collectives][i] < waiting->collective;
    rows_free(&rows);
    return behind;
}

static bool follow_collective(struct wait_for_graph *graph, struct trace *trace,
                              const struct rank_status *first)
{
    size_t ranks = (size_t)trace->facts.ranks;
    struct stalled_collective stalled = {first, calloc(2 * ranks, sizeof(bool)), NULL};
    if (!stalled.waiting)
        return false;
    stalled.behind = stalled.waiting + ranks;
    struct rank_status *end = graph->ranks + graph->rank_count, *latecomer = NULL;
    for (struct rank_status *member = graph->ranks; member < end; member++) {
        int64_t rank = member->rank->rank;
        stalled.waiting[rank] = in_same_collective(member, first);
        stalled.behind[rank] = !stalled.waiting[rank] && is_behind(trace, member, first);
        /* One that itself waits may close a cycle. */
        if (stalled.behind[rank] && (!latecomer || (member->wait_count && !latecomer->wait_count)))
            latecomer = member;
    }
    for (struct rank_status *member = graph->ranks; member < end; member++)
        if (stalled.waiting[member->rank->rank])
            member->waits_for = latecomer;
    if (latecomer && ARRAY_PUSH(graph->stalled, stalled))
        return true;
    free(stalled.waiting);
    return !latecomer;
}

static bool mark_cycles(struct wait_for_graph *graph)
{
    size_t *walked_from = calloc(graph->rank_count + 1, sizeof *walked_from);
    for (size_t start = 0; start < graph->rank_count && walked_from; start++) {
        struct rank_status *where = &graph->ranks[start];
        for (; where && where->since_s >= SHORTEST_DEADLOCK_S && !walked_from[where - graph->ranks];
             where = where->waits_for)
            walked_from[where - graph->ranks] = start + 1;
        for (bool closed = where && walked_from[where - graph->ranks] == start + 1;
             closed && !where->in_cycle; where = where->waits_for)
            where->in_cycle = true;
    }
    bool marked = walked_from;
    free(walked_from);
    return marked;
}

bool wait_for_graph_find(struct wait_for_graph *graph, const struct profile *profile)
{
    struct trace *trace = profile->trace;
    *graph = (struct wait_for_graph){calloc(profile->ranks.count + 1, sizeof *graph->ranks),
                                     .age_s = NAN};
    if (!graph->ranks)
        return trace_out_of_memory(trace);
    for (size_t i = 0; i < profile->ranks.count; i++) {
        struct rank_status *where = &graph->ranks[graph->rank_count++];
        where->rank = &profile->ranks.items[i];
        if (!read_rank(where, profile))
            return false;
        double end_s = ((double)profile->facts.start_unix_ns +
                        (double)profile->rank_rows.numbers[RANKS_end_ns][where->rank->rank]) /
                       1e9;
        graph->age_s = fmin(graph->age_s, fmax((double)time(NULL) - end_s, 0));
    }
    bool well = group_by_stack(graph);
    int followed = 0;
    for (struct rank_status *where = graph->ranks; where < graph->ranks + graph->rank_count && well;
         where++) {
        if (!where->collective)
            follow_messages(graph, where);
        else if (where->communicator_id && !where->waits_for && followed++ < MAX_STALLED)
            well = follow_collective(graph, trace, where);
    }
    return (well && mark_cycles(graph)) || trace_out_of_memory(trace);
}

void wait_for_graph_free(struct wait_for_graph *graph)
{
    for (size_t i = 0; i < graph->rank_count; i++)
        free(graph->ranks[i].stack.items);
    for (size_t i = 0; i < graph->stalled.count; i++)
        free(graph->stalled.items[i].waiting);
    free(graph->stalled.items);
    free(graph->ranks);
}
