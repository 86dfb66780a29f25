#include "analysis/waits/wait_for_graph.h"

#include "analysis/lines/line_samples.h"

#include <math.h>
#include <time.h>

/* Ranks are not read at one instant, so a cycle of shorter waits may never have existed. */
#define SHORTEST_DEADLOCK_S 0.1
enum { MAX_STALLED = 8 };

static bool read_waits(struct rank_status *status, struct trace *trace, int64_t *thread)
{
    struct rows waits = {0};
    struct rows communicator = {0};
    int64_t rank = status->rank->rank;
    bool well = trace_read_rank(trace, TABLE_WAITS, rank, &waits) &&

                trace_check_range(trace, TABLE_WAITS, &waits, WAITS_communicator, -1,
                                  trace_rank_rows(trace, TABLE_COMMUNICATORS, rank));
    int64_t *const *column = waits.numbers;
    bool on_given_thread = false;
    for (size_t i = 0; i < waits.count; i++)
        on_given_thread |= column[WAITS_thread][i] == *thread;
    if (waits.count && !on_given_thread)
        *thread = column[WAITS_thread][0];
    for (size_t i = 0; i < waits.count && well && status->wait_count < RANK_STATUS_MAX_WAITS; i++) {
        if (column[WAITS_thread][i] != *thread)
            continue;
        status->waits[status->wait_count++] =
            (struct awaited){(enum operation_kind)column[WAITS_kind][i], column[WAITS_peer][i],
                             column[WAITS_tag][i]};
        if (status->wait_count > 1 || column[WAITS_communicator][i] < 0)
            continue;
        int64_t row = trace->index[TABLE_COMMUNICATORS][rank] + column[WAITS_communicator][i];
        well = trace_read(trace, TABLE_COMMUNICATORS, row, 1, &communicator);
        if (!well)
            continue;
        TEXT_SET(status->communicator, "%s", rows_text(&communicator, COMMUNICATORS_name, 0));
        status->communicator_id = (uint64_t)communicator.numbers[COMMUNICATORS_id][0];
        if (awaited_has_peer(&status->waits[0]))
            status->collective = 0;
        else
            status->collective = communicator.numbers[COMMUNICATORS_collectives][0];
    }
    rows_free(&waits);
    rows_free(&communicator);
    return well;
}

static bool read_line(struct rank_status *status, const struct profile *profile,
                      const struct own_code *own, int64_t thread, int64_t since_ns)
{
    struct line_samples samples = {0};
    bool well = line_samples_read(&samples, profile, own, status->rank->rank, false);
    FOR_EACH (sample, samples.list) {
        if (sample->thread != thread || sample->state == SAMPLE_IN_CALLEE ||
            sample->last_ns <= since_ns)
            continue;
        since_ns = sample->last_ns;
        status->line = sample->site;
        status->is_blocked = sample->state == SAMPLE_BLOCKED;
    }
    line_samples_free(&samples);
    return well;
}

static bool read_rank(struct rank_status *status, const struct profile *profile,
                      const struct own_code *own)
{
    struct trace *trace = profile->trace;
    int64_t rank = status->rank->rank;
    status->since_s = NAN;
    if (!trace_rank_rows(trace, TABLE_STACKS, rank))
        return true;
    int64_t thread = profile_main_thread(profile, rank);
    int64_t since_ns = INT64_MAX;
    struct rows rows = {0};
    bool well = read_waits(status, trace, &thread) &&
                trace_read_rank(trace, TABLE_STACKS, rank, &rows) &&
                trace_check_range(trace, TABLE_STACKS, &rows, STACKS_function, 0,
                                  trace->rows[TABLE_FUNCTIONS]);
    for (size_t i = 0; i < rows.count && well; i++) {
        if (rows.numbers[STACKS_thread][i] != thread)
            continue;
        well = ARRAY_PUSH(status->stack, &profile->functions[rows.numbers[STACKS_function][i]]) ||
               trace_out_of_memory(trace);
        since_ns = rows.numbers[STACKS_start_ns][i];
        status->since_s = (double)(profile->rank_rows.numbers[RANKS_end_ns][rank] - since_ns) / 1e9;
    }
    rows_free(&rows);
    return well && (status->rank->state == RANK_COMPLETE ||
                    read_line(status, profile, own, thread, since_ns));
}

static bool group_by_stack(struct wait_for_graph *graph)
{
    struct map first_with = {0};
    bool well = true;
    for (struct rank_status *status = graph->ranks;
         status < graph->ranks + graph->rank_count && well; status++) {
        uint64_t key = hash_bytes(status->rank->state, status->stack.items,
                                  status->stack.count * sizeof(void *));
        if (!map_get(&first_with, key))
            well = map_put(&first_with, key, (uintptr_t)status);
        status->same_stack_as = (struct rank_status *)(uintptr_t)map_get(&first_with, key);
    }
    map_free(&first_with);
    return well;
}

static int by_rank(const void *rank, const void *status)
{
    int64_t a = *(const int64_t *)rank;
    int64_t b = ((const struct rank_status *)status)->rank->rank;
    return (a > b) - (a < b);
}

/* Any one of several requests may be pending, so a peer is certain only if they all share it. */
static void follow_messages(struct wait_for_graph *graph, struct rank_status *status)
{
    for (int i = 0; i < status->wait_count; i++)
        if (!awaited_has_peer(&status->waits[i]) || status->waits[i].peer != status->waits[0].peer)
            return;
    if (status->wait_count && status->wait_count < RANK_STATUS_MAX_WAITS)
        status->waits_for = bsearch(&status->waits[0].peer, graph->ranks, graph->rank_count,
                                    sizeof *status, by_rank);
}

static bool in_same_collective(const struct rank_status *a, const struct rank_status *b)
{
    return a->communicator_id == b->communicator_id && a->collective == b->collective &&
           a->stack.count && b->stack.count &&
           a->stack.items[a->stack.count - 1] == b->stack.items[b->stack.count - 1];
}

/* A member is behind if it has entered fewer collectives, or as many but waits in another kind. */
static bool is_behind(struct trace *trace, const struct rank_status *other,
                      const struct rank_status *waiting)
{
    if (other->communicator_id == waiting->communicator_id &&
        other->collective == waiting->collective)
        return true;
    struct rows rows = {0};
    bool behind = false;
    trace_read_rank(trace, TABLE_COMMUNICATORS, other->rank->rank, &rows);
    for (size_t i = 0; i < rows.count; i++)
        if ((uint64_t)rows.numbers[COMMUNICATORS_id][i] == waiting->communicator_id)
            behind = rows.numbers[COMMUNICATORS_collectives][i] < waiting->collective;
    rows_free(&rows);
    return behind;
}

static bool has_raised(const struct rank_status *status)
{
    return ending_has_exception(&status->family.own);
}

/* A rank that has raised an exception will never come, and a rank that waits may close a cycle. */
static int suspicion(const struct rank_status *latecomer)
{
    if (has_raised(latecomer))
        return 2;
    return latecomer->wait_count > 0;
}

static bool follow_collective(struct wait_for_graph *graph, struct trace *trace,
                              const struct rank_status *first)
{
    size_t ranks = (size_t)trace->facts.ranks;
    struct stalled_collective stalled = {first, calloc(2 * ranks, sizeof(bool)), NULL};
    if (!stalled.waiting)
        return false;
    stalled.behind = stalled.waiting + ranks;
    struct rank_status *end = graph->ranks + graph->rank_count;
    struct rank_status *latecomer = NULL;
    for (struct rank_status *other = graph->ranks; other < end; other++) {
        int64_t rank = other->rank->rank;
        stalled.waiting[rank] = in_same_collective(other, first);
        stalled.behind[rank] = !stalled.waiting[rank] && is_behind(trace, other, first);
        if (stalled.behind[rank] && (!latecomer || suspicion(other) > suspicion(latecomer)))
            latecomer = other;
    }
    for (struct rank_status *other = graph->ranks; other < end; other++)
        if (stalled.waiting[other->rank->rank] && !has_raised(other))
            other->waits_for = latecomer;
    if (latecomer && ARRAY_PUSH(graph->stalled, stalled))
        return true;
    free(stalled.waiting);
    return !latecomer;
}

static bool mark_cycles(struct wait_for_graph *graph)
{
    size_t *walked_from = calloc(graph->rank_count + 1, sizeof *walked_from);
    for (size_t start = 0; start < graph->rank_count && walked_from; start++) {
        struct rank_status *status = &graph->ranks[start];
        for (; status && status->since_s >= SHORTEST_DEADLOCK_S &&
               !walked_from[status - graph->ranks];
             status = status->waits_for)
            walked_from[status - graph->ranks] = start + 1;
        for (bool closed = status && walked_from[status - graph->ranks] == start + 1;
             closed && !status->in_cycle; status = status->waits_for)
            status->in_cycle = true;
    }
    bool marked = walked_from;
    free(walked_from);
    return marked;
}

/* Each chain is followed only until it meets a rank whose answer is known. */
static bool find_held_ranks(struct wait_for_graph *graph)
{
    bool *is_visited = calloc(graph->rank_count + 1, sizeof *is_visited);
    if (!is_visited)
        return false;
    for (size_t start = 0; start < graph->rank_count; start++) {
        struct rank_status *last = &graph->ranks[start];
        for (; last->waits_for && !is_visited[last - graph->ranks]; last = last->waits_for)
            is_visited[last - graph->ranks] = true;
        const struct rank_status *cause = last;
        if (!has_raised(last))
            cause = last->held_by;
        for (struct rank_status *held = &graph->ranks[start]; cause && held != last;
             held = held->waits_for)
            held->held_by = cause;
    }
    free(is_visited);
    return true;
}

bool wait_for_graph_find(struct wait_for_graph *graph, const struct profile *profile)
{
    struct own_code own = own_code_find(profile);
    struct trace *trace = profile->trace;
    *graph = (struct wait_for_graph){
        .ranks = calloc(profile->ranks.count + 1, sizeof *graph->ranks), .age_s = NAN};
    if (!graph->ranks)
        return trace_out_of_memory(trace);
    for (size_t i = 0; i < profile->ranks.count; i++) {
        struct rank_status *status = &graph->ranks[graph->rank_count++];
        status->rank = &profile->ranks.items[i];
        if (!read_rank(status, profile, &own) ||
            !family_read(&status->family, profile, &own, status->rank->rank))
            return false;
        double end_s = ((double)profile->facts.start_unix_ns +
                        (double)profile->rank_rows.numbers[RANKS_end_ns][status->rank->rank]) /
                       1e9;
        graph->age_s = fmin(graph->age_s, fmax((double)time(NULL) - end_s, 0));
    }
    if (!torch_groups_find(&graph->groups, profile))
        return false;
    bool well = group_by_stack(graph);
    int followed = 0;
    for (struct rank_status *status = graph->ranks;
         status < graph->ranks + graph->rank_count && well; status++) {
        /* Such a rank waits only to end, and so is a cause and no link in a chain. */
        if (has_raised(status))
            continue;
        if (!status->collective)
            follow_messages(graph, status);
        else if (status->communicator_id && !status->waits_for && followed < MAX_STALLED) {
            followed++;
            well = follow_collective(graph, trace, status);
        }
    }
    return (well && mark_cycles(graph) && find_held_ranks(graph)) || trace_out_of_memory(trace);
}

void wait_for_graph_free(struct wait_for_graph *graph)
{
    for (size_t i = 0; i < graph->rank_count; i++) {
        free(graph->ranks[i].stack.items);
        family_free(&graph->ranks[i].family);
    }
    for (size_t i = 0; i < graph->stalled.count; i++)
        free(graph->stalled.items[i].waiting);
    free(graph->stalled.items);
    torch_groups_free(&graph->groups);
    free(graph->ranks);
}
