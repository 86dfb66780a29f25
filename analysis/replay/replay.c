/*
 * This module drives the replay in steps. In each step, every process moves its ranks into and out
 * of calls as far as it can, and then packets are delivered.
 */
#include "analysis/replay/replay.h"

#include "analysis/replay/fidelity.h"
#include "analysis/replay/scenario_calls.h"
#include "analysis/replay/skipping.h"
#include "analysis/replay/steps.h"

#include <sys/param.h>

enum {
    MOVES_IN_A_STEP = 1 << 13,
    /* In long steps, processes whose ranks wait for each other would only take turns. */
    FEWEST_MOVES_IN_A_STEP = 1 << 8,
    MOVES_BETWEEN_REPORTS = 1 << 16,
    /* A process that holds more operations than this, and is ahead, lets the others catch up. */
    MOST_HELD = 1 << 14,
    MOST_HELD_A_RANK = 64,
};

struct driver {
    struct replay_context context;
    ARRAY(struct replay_rank *) moved; /* since frontiers were last sent */
    int64_t moves;
    int64_t moves_at_report;
    int64_t moves_at_stall;
    int64_t horizon_ns; /* the earliest frontier of all ranks, at the last stall */
};

struct frontier {
    int64_t rank;
    int64_t ns;
};

static bool is_alone(const struct replay_context *context)
{
    return context->mailbox.group->size == 1;
}

static bool has_failed(const struct replay_context *context)
{
    if (context->out_of_memory || context->mailbox.out_of_memory ||
        context->channels.out_of_memory || context->collectives.out_of_memory ||
        context->replay->paths.out_of_memory)
        trace_out_of_memory(context->profile->trace);
    return context->profile->trace->failure.text[0];
}

static void read_next_call(struct replay_context *context, struct location *location)
{
    bool has_more = cursor_advance(&location->cursor);
    while (!has_more && cursor_skips(&location->cursor) && skipping_run(context, location))
        has_more = cursor_advance(&location->cursor);
    location->inside = false;
    location->due_ns = has_more ? MIN(location->cursor.call.start_ns, ENDED_NS - 1) : ENDED_NS;
    if (!has_more)
        cursor_close(&location->cursor);
}

/* At one moment, calls are entered before others are left. */
static bool comes_before(const struct location *a, const struct location *b)
{
    if (a->due_ns != b->due_ns)
        return a->due_ns < b->due_ns;
    return a->inside < b->inside;
}

/* Sorts one location into those after it, which are in order. */
static void put_in_order(struct replay_rank *rank, size_t place)
{
    struct location **locations = rank->locations.items;
    struct location *moved = locations[place];
    for (; place + 1 < rank->locations.count && comes_before(locations[place + 1], moved); place++)
        locations[place] = locations[place + 1];
    locations[place] = moved;
}

ALWAYS_INLINE void note_move(struct driver *driver, struct replay_rank *rank)
{
    struct replay_context *context = &driver->context;
    driver->moves++;
    rank->task.due_ns = rank->locations.count ? rank->locations.items[0]->due_ns : ENDED_NS;
    if (rank->task.due_ns == ENDED_NS)
        context_end_rank(context, rank);
    schedule_wake(&context->schedule, &rank->wait_queue);
    if (!rank->has_moved && !is_alone(context))
        context->out_of_memory |= !(rank->has_moved = ARRAY_PUSH(driver->moved, rank));
}

/* Moves the rank into or out of a call, or returns the queue that it has to sleep on. */
ALWAYS_INLINE struct task **move(struct driver *driver, struct replay_rank *rank,
                                 int64_t horizon_ns, bool is_forced)
{
    struct location *location = rank->locations.items[0];
    if (location->inside) {
        struct task **wait_queue = call_leave(&driver->context, location, horizon_ns, is_forced);
        if (wait_queue)
            return wait_queue;
        read_next_call(&driver->context, location);
    } else {
        call_enter(&driver->context, location);
        location->inside = true;
        location->due_ns = MIN(location->cursor.call.end_ns, ENDED_NS - 1);
    }
    put_in_order(rank, 0);
    note_move(driver, rank);
    return NULL;
}

static void begin(struct driver *driver)
{
    struct replay_context *context = &driver->context;
    for (struct replay_rank *rank = context->first_own; rank < context->end_own; rank++) {
        for (size_t i = rank->locations.count; i-- > 0;) {
            read_next_call(context, rank->locations.items[i]);
            put_in_order(rank, i);
        }
        note_move(driver, rank);
        if (rank->task.due_ns != ENDED_NS)
            schedule_add(&context->schedule, &rank->task);
    }
}

static void move_on(struct driver *driver)
{
    struct schedule *schedule = &driver->context.schedule;
    bool sees_all = is_alone(&driver->context);
    int64_t own_ranks = driver->context.end_own - driver->context.first_own;
    int64_t moves = MOVES_IN_A_STEP;
    if (!sees_all)
        moves = MAX(own_ranks / 2, FEWEST_MOVES_IN_A_STEP);
    int64_t end = driver->moves + moves;
    while (driver->moves < end) {
        struct task *task = schedule_first(schedule);
        if (!task)
            break;
        int64_t horizon_ns;
        if (sees_all && !schedule->asleep)
            horizon_ns = schedule_second_ns(schedule);
        else
            horizon_ns = driver->horizon_ns;
        struct task **wait_queue = move(driver, (struct replay_rank *)task, horizon_ns, false);
        /* Entering never waits, so it is done while the rank is still in the cache. */
        if (!wait_queue && task->due_ns != ENDED_NS &&
            !((struct replay_rank *)task)->locations.items[0]->inside)
            move(driver, (struct replay_rank *)task, INT64_MIN, false);
        if (wait_queue)
            schedule_put_first_to_sleep(schedule, wait_queue);
        else if (task->due_ns == ENDED_NS)
            schedule_remove_first(schedule);
        else
            schedule_defer_first(schedule);
    }
}

static void report_progress(struct driver *driver)
{
    const struct replay_context *context = &driver->context;
    if (!context->observer->progress ||
        driver->moves < driver->moves_at_report + MOVES_BETWEEN_REPORTS)
        return;
    driver->moves_at_report = driver->moves;
    const int64_t *index = context->profile->trace->index[TABLE_TIMELINE];
    int64_t left = 0;
    for (const struct replay_rank *rank = context->first_own; rank < context->end_own; rank++)
        for (size_t i = 0; i < rank->locations.count; i++)
            left += rank->locations.items[i]->cursor.events.end_event -
                    rank->locations.items[i]->cursor.events.next_event;
    context->observer->progress(1 - (double)left / (double)(index[context->partition.end_rank] -
                                                            index[context->partition.first_rank]));
}

static void receive(struct replay_context *context, const struct packet *packet)
{
    if (packet->kind == PACKET_POSTING) {
        const struct posting *posting = packet_contents(packet);
        if (context_can_match(context, posting->channel, posting->peer))
            channels_receive(&context->channels, packet);
    } else if (packet->kind == PACKET_FRONTIER) {
        const struct frontier *frontier = packet_contents(packet);
        context->ranks[frontier->rank].task.due_ns = frontier->ns;
        schedule_wake(&context->schedule, &context->ranks[frontier->rank].wait_queue);
    } else if (packet->kind == PACKET_ROUND) {
        context->out_of_memory |= !rounds_receive(context->replay->rounds.items, packet);
    } else {
        collectives_receive(&context->collectives, packet);
    }
}

static void exchange_packets(struct driver *driver)
{
    struct replay_context *context = &driver->context;
    collectives_flush(&context->collectives);
    for (size_t i = 0; i < context->replay->rounds.count; i++)
        rounds_flush(&context->replay->rounds.items[i], (int64_t)i, &context->mailbox);
    for (size_t i = 0; i < driver->moved.count; i++) {
        struct replay_rank *rank = driver->moved.items[i];
        MAILBOX_SEND(&context->mailbox, TO_ALL_OTHERS, PACKET_FRONTIER,
                     ((struct frontier){rank - context->ranks, rank->task.due_ns}));
        rank->has_moved = false;
    }
    driver->moved.count = 0;
    mailbox_deliver(&context->mailbox);
    for (const struct packet *packet; (packet = mailbox_read(&context->mailbox));)
        receive(context, packet);
}

static void wake_all(struct replay_context *context)
{
    for (struct replay_rank *rank = context->first_own; rank < context->end_own; rank++)
        if (rank->task.asleep_on)
            schedule_wake(&context->schedule, rank->task.asleep_on);
}

/*
 * Returns whether the rank is among the earliest, within the clocks' error, and may not have waited
 * at all.
 */
static bool awaits_optional(const struct driver *driver, const struct replay_rank *rank)
{
    return !rank->awaits_required && (uint64_t)(rank->task.due_ns - driver->horizon_ns) <=
                                         (uint64_t)driver->context.tolerance_ns;
}

/*
 * Ranks wait for each other in a cycle, through clock errors or for something that was not
 * recorded. The earliest are forced out of their calls, starting with those that may not have
 * waited at all.
 */
static void break_cycle(struct driver *driver)
{
    struct replay_context *context = &driver->context;
    int64_t any_optional = 0;
    for (const struct replay_rank *rank = context->first_own; rank < context->end_own; rank++)
        any_optional |= rank->task.asleep_on && awaits_optional(driver, rank);
    context->mailbox.group->reduce(context->mailbox.group, REDUCE_MAX, &any_optional, 1);
    wake_all(context);
    struct task *task = context->schedule.woken;
    context->schedule.woken = NULL;
    for (struct task *next; task; task = next) {
        struct replay_rank *rank = (struct replay_rank *)task;
        next = task->next;
        bool is_forced;
        if (any_optional)
            is_forced = awaits_optional(driver, rank);
        else
            is_forced = task->due_ns == driver->horizon_ns;
        if (is_forced)
            move(driver, rank, driver->horizon_ns, true);
        if (task->due_ns != ENDED_NS)
            schedule_add(&context->schedule, task);
    }
}

/*
 * Call this when no rank can move on any process. Returns false if that is because all have ended.
 */
static bool end_stall(struct driver *driver, bool any_moved)
{
    struct replay_context *context = &driver->context;
    driver->horizon_ns = ENDED_NS;
    for (int64_t rank = 0; rank < context->rank_count; rank++)
        driver->horizon_ns = MIN(driver->horizon_ns, context->ranks[rank].task.due_ns);
    driver->moves_at_stall = driver->moves;
    if (any_moved || driver->horizon_ns == ENDED_NS)
        wake_all(context);
    else
        break_cycle(driver);
    return driver->horizon_ns != ENDED_NS;
}

static void run_to_end(struct driver *driver)
{
    enum { FAILED, MOVED, WANTS_SWEEP, EARLIEST, FIGURES };
    struct replay_context *context = &driver->context;
    const struct process_group *group = context->mailbox.group;
    int64_t most_held = MOST_HELD + MOST_HELD_A_RANK * (context->end_own - context->first_own);
    for (begin(driver);; report_progress(driver)) {
        exchange_packets(driver);
        const struct task *first = schedule_first(&context->schedule);
        int64_t due_ns = first ? first->due_ns : ENDED_NS;
        /* The largest complement gives the earliest time. */
        int64_t state[FIGURES] = {has_failed(context), driver->moves > driver->moves_at_stall,
                                  mailbox_wants_sweep(&context->mailbox), ~due_ns};
        group->reduce(group, REDUCE_MAX, state, FIGURES);
        bool stalls = ~state[EARLIEST] == ENDED_NS;
        if (!state[FAILED] && state[WANTS_SWEEP])
            mailbox_sweep(&context->mailbox);
        if (state[FAILED] || (stalls && !end_stall(driver, state[MOVED])))
            return;
        if (due_ns == ~state[EARLIEST] ||
            context->channels.waiting + context->collectives.open < most_held)
            move_on(driver);
    }
}

bool replay_run(struct replay *replay, const struct profile *profile,
                const struct process_group *group, const struct replay_observer *observer)
{
    struct driver driver = {.context = {.replay = replay,
                                        .profile = profile,
                                        .observer = observer,
                                        .mailbox = {.group = group}},
                            .horizon_ns = INT64_MIN};
    struct replay_context *context = &driver.context;
    struct failure *failure = &profile->trace->failure;
    if (process_group_agree(group, context_open(context), failure)) {
        collectives_share_communicators(&context->collectives);
        scenario_calls_start(context);
        run_to_end(&driver);
        scenario_calls_finish(context);
        fidelity_finish(context);
    }
    if (process_group_agree(group, !has_failed(context), failure))
        reduce_results(context);
    context_close(context);
    group->reduce(group, REDUCE_SUM, (int64_t *)&replay->counts,
                  sizeof replay->counts / sizeof(int64_t));
    group->reduce(group, REDUCE_MAX, &replay->ideal_ns, 1);
    group->reduce(group, REDUCE_MAX, &replay->largest_correction_ns, 1);
    bool well = process_group_agree(group, !has_failed(context), failure);
    mailbox_free(&context->mailbox);
    critical_path_free_spares();
    free(driver.moved.items);
    return well;
}

void replay_free(struct replay *replay)
{
    paths_free(&replay->paths);
    for (size_t i = 0; i < replay->rounds.count; i++)
        rounds_free(&replay->rounds.items[i]);
    map_free_with_blocks(&replay->sums);
    map_free(&replay->delays);
    free(replay->rounds.items);
}
