#include "analysis/replay/cursor.h"

#include "analysis/replay/rounds.h"

#include <sys/param.h>

void cursor_spend(struct cursor *cursor, int64_t activity, int64_t start_ns, int64_t end_ns,
                  int64_t ns)
{
    if (ns <= 0 || end_ns <= start_ns || !cursor->has_started)
        return;
    int64_t scaled_ns = (int64_t)cursor_scaled(cursor, ns);
    cursor->paths->activities[activity].time_ns += scaled_ns;
    critical_path_extend(&cursor->critical_path, activity, scaled_ns);
    const struct path *path = &cursor->paths->list.items[activity / 2];
    struct history_interval interval = {.start_ns = start_ns,
                                        .end_ns = end_ns,
                                        .ns = ns,
                                        .activity = cursor->paths->first_activity + activity,
                                        .key = path->identity,
                                        .function = path->function};
    bool is_before_call = activity & 1;
    if (is_before_call) {
        interval.key = UINT64_MAX;
        interval.function = -1;
    }
    cursor->paths->out_of_memory |= !history_add(&cursor->history, interval);
}

void cursor_change_work(struct cursor *cursor, int32_t path, int64_t start_ns, int64_t end_ns,
                        int64_t ns)
{
    const struct growth_shares *growth = factors_of(&cursor->paths->factors, path);
    if (!growth || !ns)
        return;
    scenario_clocks_set_scale(&cursor->clocks, cursor->stretch->scale);
    scenario_clocks_work(&cursor->clocks, growth, start_ns - *cursor->shift_ns,
                         end_ns - *cursor->shift_ns, ns);
}

static void charge_to(struct cursor *cursor, int32_t path, int64_t start_ns, int64_t end_ns,
                      int64_t ns)
{
    if (UNLIKELY(cursor->polls.end_ns))
        ns -= poll_loop_hold(&cursor->polls, cursor->paths->list.items, path, ns);
    cursor_spend(cursor, activity_of(cursor->paths->list.items[path].charged_to, false), start_ns,
                 end_ns, ns);
}

static void spend_in(struct cursor *cursor, int32_t path, int64_t start_ns, int64_t end_ns,
                     int64_t ns)
{
    cursor_change_work(cursor, path, start_ns, end_ns, ns);
    charge_to(cursor, path, start_ns, end_ns, ns);
}

/* Of the two parts of the gap, the one that was shorter last time is taken to be as long again. */
static int64_t guess_start_ns(const struct path *path, struct gap gap, int64_t otherwise_ns)
{
    if (path->before_start_ns < path->after_start_ns)
        return gap.start_ns + (int64_t)path->before_start_ns;
    if (path->before_start_ns > 0)
        return gap.end_ns - (int64_t)path->after_start_ns;
    return otherwise_ns;
}

/*
 * Moves the scenarios' clocks through a gap in which calls began that are still running. The clocks
 * are needed now, and so go by a guess at each start, which `correct_guess` later puts right.
 */
static void change_gap(struct cursor *cursor, struct gap gap, int32_t outermost, double total_ns)
{
    const struct path *all = cursor->paths->list.items;
    while (cursor->guess_count && cursor->guesses[cursor->guess_count - 1].path > outermost)
        cursor->guess_count--;
    int place = cursor->guess_count;
    for (int32_t path = gap.to; path > outermost; path = all[path].parent)
        place++;
    cursor->guess_count = MIN(place, CURSOR_GUESSES);
    double unlisted_ns = 0;
    int64_t until_ns = gap.end_ns;
    for (int32_t path = gap.to; path > outermost; path = all[path].parent) {
        unlisted_ns += all[path].unlisted_ns + 1;
        int64_t shared_ns = (int64_t)((double)(gap.end_ns - gap.start_ns) * unlisted_ns / total_ns);
        int64_t start_ns = guess_start_ns(&all[path], gap, gap.end_ns - shared_ns);
        start_ns = MIN(MAX(start_ns, gap.start_ns), until_ns);
        cursor_change_work(cursor, path, start_ns, until_ns, until_ns - start_ns);
        place--;
        if (place < CURSOR_GUESSES)
            cursor->guesses[place] = (struct guessed_start){.gap_start_ns = gap.start_ns,
                                                            .gap_end_ns = gap.end_ns,
                                                            .ns = start_ns,
                                                            .path = path};
        until_ns = start_ns;
    }
    cursor_change_work(cursor, outermost, gap.start_ns, until_ns, until_ns - gap.start_ns);
}

/* A call has ended, which tells when it began. */
static void correct_guess(struct cursor *cursor, int32_t path, int64_t start_ns)
{
    while (cursor->guess_count && cursor->guesses[cursor->guess_count - 1].path > path)
        cursor->guess_count--;
    if (!cursor->guess_count || cursor->guesses[cursor->guess_count - 1].path != path)
        return;
    struct guessed_start guess = cursor->guesses[--cursor->guess_count];
    if (start_ns < guess.gap_start_ns || start_ns > guess.gap_end_ns)
        return;
    struct path *ended = &cursor->paths->list.items[path];
    ended->before_start_ns = (float)(start_ns - guess.gap_start_ns);
    ended->after_start_ns = (float)(guess.gap_end_ns - start_ns);
    int64_t from_ns = MIN(start_ns, guess.ns);
    int64_t until_ns = MAX(start_ns, guess.ns);
    cursor_change_work(cursor, path, from_ns, until_ns, guess.ns - start_ns);
    cursor_change_work(cursor, ended->parent, from_ns, until_ns, start_ns - guess.ns);
}

/*
 * Shares a gap among the functions that began in it and are still running, and their caller. When
 * each began is not known until it ends, so they share it as they share `unlisted_ns` in the whole
 * run.
 */
static void settle_gap(struct cursor *cursor, struct gap gap, int32_t next_call)
{
    const struct path *all = cursor->paths->list.items;
    int32_t outermost = gap.to;
    for (int32_t other = gap.from; outermost != other;) {
        if (outermost > other)
            outermost = all[outermost].parent;
        else
            other = all[other].parent;
    }
    double total_ns = 0;
    for (int32_t path = gap.to; path >= 0 && path >= outermost; path = all[path].parent)
        total_ns += all[path].unlisted_ns + 1;
    for (int32_t path = gap.to; path >= 0 && path >= outermost; path = all[path].parent)
        charge_to(cursor, path, gap.start_ns, gap.end_ns,
                  (int64_t)((double)(gap.end_ns - gap.start_ns) * (all[path].unlisted_ns + 1) /
                            total_ns));
    if (gap.to >= 0 && cursor->paths->factors.rows.count > 1)
        change_gap(cursor, gap, outermost, total_ns);
    if (gap.to < 0 && next_call >= 0)
        cursor_spend(cursor, activity_of(next_call, true), gap.start_ns, gap.end_ns,
                     gap.end_ns - gap.start_ns);
}

/*
 * Each sample gets the time before it. What is left, which may be all, goes to the path that was
 * last sampled after the same call.
 */
static void settle_by_samples(struct cursor *cursor, int64_t start_ns, int64_t end_ns,
                              int32_t next_call)
{
    struct path *all = cursor->paths->list.items;
    int32_t unused = -1;
    int32_t *latest = cursor->last_call < 0 ? &unused : &all[cursor->last_call].sampled_after;
    struct event sample;
    while (events_next_sample(&cursor->events, end_ns - *cursor->shift_ns, &sample)) {
        int32_t path = cursor->first_path + (int32_t)sample.node;
        int64_t taken_ns = sample.end_ns + *cursor->shift_ns;
        if (all[path].thread != cursor->thread || taken_ns <= start_ns)
            continue;
        spend_in(cursor, *latest = path, start_ns, taken_ns, taken_ns - start_ns);
        start_ns = taken_ns;
    }
    if (*latest >= 0)
        spend_in(cursor, *latest, start_ns, end_ns, end_ns - start_ns);
    else
        settle_gap(cursor,
                   (struct gap){.start_ns = start_ns, .end_ns = end_ns, .from = -1, .to = -1},
                   next_call);
}

static void note_gap(struct cursor *cursor, int64_t end_ns, int32_t next)
{
    const struct path *path = &cursor->paths->list.items[next];
    if (end_ns <= cursor->now_ns)
        return;
    if (cursor->by_samples) {
        settle_by_samples(cursor, cursor->now_ns, end_ns, path_communicates(path) ? next : -1);
    } else {
        if (cursor->gap_count == CURSOR_GAPS) {
            settle_gap(cursor, cursor->gaps[0], -1);
            memmove(cursor->gaps, cursor->gaps + 1,
                    (size_t)--cursor->gap_count * sizeof *cursor->gaps);
        }
        cursor->gaps[cursor->gap_count++] = (struct gap){.start_ns = cursor->now_ns,
                                                         .end_ns = end_ns,
                                                         .from = cursor->running,
                                                         .to = path->parent};
    }
    cursor->now_ns = end_ns;
}

static void cap_call(struct cursor *cursor, const struct event *event)
{
    const struct call_caps *caps = factors_caps_of(&cursor->paths->factors, event->node);
    struct scenario_clocks *clocks = &cursor->clocks;
    if (!caps || event->start_ns - *cursor->shift_ns < clocks->from_ns ||
        event->end_ns - *cursor->shift_ns > clocks->until_ns)
        return;
    scenario_clocks_set_scale(clocks, cursor->stretch->scale);
    double ns = (double)(event->end_ns - event->start_ns);
    for (int i = 0; i < SCENARIOS; i++)
        clocks->delay_ns[i] -= fmax(ns - caps->ns[i] * (double)MAX(event->calls, 1), 0);
}

/* Accounts for a function that has ended. The gaps that lie within it are its own time. */
static void note_code(struct cursor *cursor, const struct event *event)
{
    int32_t path = (int32_t)event->node;
    correct_guess(cursor, path, event->start_ns);
    cap_call(cursor, event);
    note_gap(cursor, event->start_ns, path);
    int64_t start_ns = cursor->now_ns;
    int64_t ns = 0;
    if (event->end_ns > start_ns)
        ns = event->end_ns - start_ns;
    cursor_change_work(cursor, path, start_ns, event->end_ns, ns);
    while (cursor->gap_count && cursor->gaps[cursor->gap_count - 1].end_ns > event->start_ns) {
        struct gap *gap = &cursor->gaps[cursor->gap_count - 1];
        start_ns = MAX(gap->start_ns, event->start_ns);
        ns += gap->end_ns - start_ns;
        cursor_change_work(cursor, path, start_ns, gap->end_ns, gap->end_ns - start_ns);
        gap->end_ns = start_ns;
        gap->to = cursor->paths->list.items[path].parent;
        cursor->gap_count -= gap->end_ns == gap->start_ns;
    }
    charge_to(cursor, path, start_ns, event->end_ns, ns);
    cursor->now_ns = MAX(cursor->now_ns, event->end_ns);
    cursor->running = cursor->paths->list.items[path].parent;
}

static void note_region(struct cursor *cursor, const struct event *event)
{
    struct path *path = &cursor->paths->list.items[event->node];
    int64_t useful_ns = event->end_ns - event->start_ns - path->region_mpi_ns;
    path->region_mpi_ns = 0;
    if (!cursor->rounds_by_function || !path->in_scope)
        return;
    struct rounds *rounds =
        (void *)(uintptr_t)map_get(cursor->rounds_by_function, (uint64_t)path->function);
    cursor->paths->out_of_memory |=
        rounds && !rounds_add(rounds, cursor->rank, useful_ns, event->calls);
}

/* The hole's time belongs to no later stretch. Only a wait that ends there counts whole. */
static void pass_hole(struct cursor *cursor, const struct event *next)
{
    int64_t until_ns = cursor->stretch->until_ns;
    if (path_communicates(&cursor->paths->list.items[cursor->first_path + next->node]))
        until_ns = MIN(until_ns, next->start_ns);
    cursor->now_ns = MAX(cursor->now_ns, until_ns + *cursor->shift_ns);
    cursor->gap_count = 0;
    scenario_clocks_pass_hole(&cursor->clocks);
}

bool cursor_advance(struct cursor *cursor)
{
    int64_t left_mpi_ns = cursor->now_ns;
    struct event *event = &cursor->call;
    while (events_next(&cursor->events, event)) {
        while (UNLIKELY(event->end_ns >= cursor->stretch->until_ns) &&
               cursor->stretch->until_ns != INT64_MAX) {
            if (cursor->is_thinned && cursor_skips(cursor))
                pass_hole(cursor, event);
            cursor->stretch++;
        }
        if (UNLIKELY(cursor_skips(cursor))) {
            events_unread(&cursor->events, event);
            return false;
        }
        event->node += cursor->first_path;
        event->start_ns += *cursor->shift_ns;
        event->end_ns += *cursor->shift_ns;
        const struct path *path = &cursor->paths->list.items[event->node];
        if (path->class == PATH_REGION)
            note_region(cursor, event);
        if (!path_communicates(path)) {
            if (!cursor->by_samples && path->is_folded)
                cursor_change_work(cursor, (int32_t)event->node, event->start_ns, event->end_ns,
                                   event->end_ns - event->start_ns);
            else if (!cursor->by_samples)
                note_code(cursor, event);
            continue;
        }
        /* Runs of polls from several places overlap, and a call holds its callbacks. */
        cursor->overlap_ns += MAX(MIN(cursor->now_ns, event->end_ns) - event->start_ns, 0);
        event->start_ns = MAX(event->start_ns, cursor->now_ns);
        event->end_ns = MAX(event->end_ns, event->start_ns);
        note_gap(cursor, event->start_ns, (int32_t)event->node);
        for (int i = 0; i < cursor->gap_count; i++)
            settle_gap(cursor, cursor->gaps[i], (int32_t)event->node);
        cursor->gap_count = 0;
        cursor->running = path->parent;
        cursor->last_call = (int32_t)event->node;
        if (cursor->has_started) {
            cursor->ideal_ns += event->start_ns - left_mpi_ns;
            cursor->useful_ns += event->start_ns - left_mpi_ns;
        }
        return true;
    }
    return false;
}

/* An outcome is stored as one word: the peer, the tag, and one of these in the lowest bits. */
enum { OUTCOME_OPEN = 1, OUTCOME_ENDED, OUTCOME_CANCELLED, OUTCOME_BITS = 2 };

static void note_outcome(struct cursor *cursor, const struct operation *operation)
{
    uint64_t request = (uint64_t)operation->request;
    bool wildcard = operation->peer == PEER_ANY || operation->tag == TAG_ANY;
    if (!request)
        return;
    if (operation->kind == OPERATION_POST_RECEIVE || operation->kind == OPERATION_SEND) {
        if (wildcard || cursor->looks_ahead_for_all)
            map_put(&cursor->outcomes, request, OUTCOME_OPEN);
    } else if (map_get(&cursor->outcomes, request) == OUTCOME_OPEN &&
               operation_is(operation->kind, TRAIT_ENDS_REQUEST)) {
        uint64_t envelope =
            (uint64_t)(uint32_t)(operation->peer - PEER_OUTSIDE) << 32 | (uint32_t)operation->tag;
        uint64_t outcome = OUTCOME_ENDED;
        if (operation->kind == OPERATION_CANCELLED)
            outcome = OUTCOME_CANCELLED;
        map_put(&cursor->outcomes, request, envelope << OUTCOME_BITS | outcome);
    }
}

struct outcome cursor_look_ahead(struct cursor *cursor, int64_t request)
{
    struct events *lookahead = &cursor->lookahead;
    if (!lookahead->trace) {
        events_open(lookahead, cursor->events.trace, cursor->rank, 1);
        lookahead->slab_rows = cursor->events.slab_rows;
    }
    if (lookahead->next_event < cursor->events.next_event ||
        lookahead->end_event != cursor->events.end_event) {
        lookahead->end_event = cursor->events.end_event;
        lookahead->next_event = cursor->events.next_event - 1;
        lookahead->next_operation = cursor->events.next_operation - cursor->call.operations;
    }
    struct event event;
    struct operation operation;
    while (map_get(&cursor->outcomes, (uint64_t)request) <= OUTCOME_OPEN &&
           events_next(lookahead, &event)) {
        /* In other calls, an operation's `request` is only a correlation id. */
        if (!event.operations ||
            !path_communicates(&cursor->paths->list.items[cursor->first_path + event.node]))
            continue;
        for (int64_t i = 0;
             i < event.operations && events_operation(lookahead, &event, i, &operation); i++)
            note_outcome(cursor, &operation);
    }
    uint64_t found = map_get(&cursor->outcomes, (uint64_t)request);
    map_remove(&cursor->outcomes, (uint64_t)request);
    return (struct outcome){.known = found > OUTCOME_OPEN,
                            .cancelled = (found & OUTCOME_CANCELLED) == OUTCOME_CANCELLED,
                            .peer = (int64_t)(found >> (32 + OUTCOME_BITS)) + PEER_OUTSIDE,
                            .tag = (int32_t)(found >> OUTCOME_BITS)};
}

void cursor_close(struct cursor *cursor)
{
    events_close(&cursor->events);
    events_close(&cursor->lookahead);
    map_free(&cursor->outcomes);
}
