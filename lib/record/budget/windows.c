#include "lib/record/budget/windows.h"

#include "lib/process/guard.h"
#include "lib/record/budget/budget.h"
#include "lib/record/pause.h"
#include "lib/record/recorder.h"

#include <sys/param.h>

/* A slot is 2 to the power of its level, in nanoseconds. A window begins on the finest grid. */
enum { GRID_LEVEL = 16, LOWEST_LEVEL = 23, HIGHEST_LEVEL = 36 };
enum { SHORTEST_WINDOW_NS = 500000, LONGEST_WINDOW_NS = 8000000, OPENINGS_IN_A_WINDOW = 10 };
/* What it costs to wake the sampler, and to meet a call path again with the caches cold. */
enum { WAKING_NS = 40000, FIRST_CALL_NS = 300 };
/* A delay up to this long is the sampler's, which may have taken the program's core. */
enum { HANDOVER_NS = 60000 };
/* CPython can re-arm its events some millions of times, so an old process has longer slots. */
enum { MOST_SLOTS_IN_AGE = 1 << 16 };
/* Past these limits, a call was slow in the hook, or has lost its core there. */
enum { USUAL_OWN_TIMES = 2, LONGEST_CALL_NS = 20000 };
/* A window ends at so many times its length, even if a wrong calibration sees no work in it. */
enum { LONGEST_STRETCH = 8 };
enum { MOST_RECORDS = UINT16_MAX, FEWEST_EARLIER_CALLS = 2 };

struct windows windows;

static struct schedule {
    atomic_bool is_wanted;
    _Atomic int64_t begins_ticks; /* when the first slot does; 0 until that is known */
    int64_t due_ns;               /* of the next window; 0 until there is one */
    int64_t slot_ns;
    int64_t slot_end_unix_ns;
    double opening_ns;     /* the mean over recent windows */
    double watching_share; /* the mean over recent windows */
    bool has_costs;
    int64_t length_ns; /* of the latest window that was asked for */
} schedule;

/* The latest window that was asked for. */
static struct window {
    uint32_t number;
    double weight;
    int64_t asked_ticks;
    int64_t length_ticks;
    _Atomic int64_t start_ticks; /* 0 until the hook has answered */
    _Atomic int64_t opening_ticks;
    _Atomic int64_t watching_ticks;
    atomic_bool was_heard;
} latest;

void windows_start(void)
{
    windows.open_number = 0;
    windows.listening_since_ticks = 0;
    schedule = (struct schedule){0};
    latest = (struct window){.number = latest.number};
}

bool windows_demand(void)
{
    schedule.is_wanted = true;
    int64_t begins_ticks = schedule.begins_ticks;
    return begins_ticks && clock_ticks() >= begins_ticks;
}

static double ns_in(int64_t ticks)
{
    enum { SECOND_NS = 1000000000 };
    return (double)ticks * SECOND_NS / (double)clock_ticks_in(SECOND_NS);
}

static void follow(double *mean, double value)
{
    if (!schedule.has_costs)
        *mean = value;
    *mean += (value - *mean) / 8;
}

static void learn_costs(void)
{
    /* The next window must be affordable even if the program has been idle in many. */
    if (!schedule.length_ns || !latest.was_heard)
        return;
    follow(&schedule.opening_ns, ns_in(atomic_exchange(&latest.opening_ticks, 0)));
    follow(&schedule.watching_share,
           ns_in(atomic_exchange(&latest.watching_ticks, 0)) / (double)schedule.length_ns);
    schedule.has_costs = true;
}

/* Many short windows estimate best, but opening one must not cost more than watching in it. */
static int64_t best_length_ns(void)
{
    int64_t length_ns = (int64_t)(WAKING_NS + schedule.opening_ns) * OPENINGS_IN_A_WINDOW;
    return MIN(MAX(length_ns, SHORTEST_WINDOW_NS), LONGEST_WINDOW_NS);
}

static int affordable_level(void)
{
    double length_ns = (double)best_length_ns();
    double cost_ns = WAKING_NS + schedule.opening_ns + schedule.watching_share * length_ns;
    double slot_ns = MAX(cost_ns / budget_share(BUDGET_FOR_WINDOWS), 4 * length_ns);
    slot_ns = MAX(slot_ns, ns_in(clock_ticks() - spool->first.ticks) / MOST_SLOTS_IN_AGE);
    int level = LOWEST_LEVEL;
    while (level < HIGHEST_LEVEL && (double)(INT64_C(1) << level) < slot_ns)
        level++;
    return level;
}

/* Each level picks a half, so a rank with longer slots has some of the others' windows. */
static int64_t place_in_slot(int64_t start_ns, int level)
{
    for (; level > GRID_LEVEL; level--)
        if (hash_add(hash_add((uint64_t)level, (uint64_t)start_ns), 1) >> 40 & 1)
            start_ns += INT64_C(1) << (level - 1);
    return start_ns;
}

static void plan_next_window(void)
{
    int64_t now_unix_ns = clock_system_ns(CLOCK_REALTIME);
    int64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
    int64_t start_ns = schedule.slot_end_unix_ns;
    int64_t shortest_ns = INT64_C(1) << LOWEST_LEVEL;
    /*
     * The slots are found anew at first, after the process has been stopped, and after the clock
     * has been set.
     */
    if (start_ns < now_unix_ns - MAX(schedule.slot_ns, shortest_ns) ||
        start_ns > now_unix_ns + 2 * schedule.slot_ns)
        start_ns = (now_unix_ns / shortest_ns + 1) * shortest_ns;
    int level = MIN(affordable_level(), __builtin_ctzll((uint64_t)start_ns | UINT64_C(1) << 62));
    schedule.slot_ns = INT64_C(1) << level;
    schedule.slot_end_unix_ns = start_ns + schedule.slot_ns;
    schedule.due_ns = now_ns + place_in_slot(start_ns, level) - now_unix_ns;
    if (!schedule.begins_ticks)
        schedule.begins_ticks = clock_ticks() + clock_ticks_in(start_ns - now_unix_ns);
}

int64_t windows_due_ns(void)
{
    if (!schedule.is_wanted)
        return INT64_MAX;
    if (!schedule.due_ns)
        plan_next_window();
    return schedule.due_ns;
}

void windows_ask(void)
{
    int64_t slot_ns = schedule.slot_ns;
    plan_next_window();
    if (pause_is_on || !call_tree_lacks_calls)
        return;
    learn_costs();
    schedule.length_ns = MIN(best_length_ns(), slot_ns / 2);
    windows.open_number = 0;
    latest.number = latest.number % (UINT32_MAX - 1) + 1;
    latest.weight = (double)slot_ns / (double)schedule.length_ns;
    latest.length_ticks = spool->window_ticks = clock_ticks_in(schedule.length_ns);
    latest.start_ticks = 0;
    latest.was_heard = false;
    latest.asked_ticks = clock_ticks();
    if (!windows.listening_since_ticks)
        windows.listening_since_ticks = latest.asked_ticks;
    interpreter.open_window();
}

/* No call has begun since the window was asked for, so that time is a part of it. */
static int64_t start_if_answered_at(int64_t ticks)
{
    if (ticks - latest.asked_ticks < clock_ticks_in(HANDOVER_NS))
        return ticks;
    return latest.asked_ticks;
}

bool windows_is_in_time(void)
{
    if (clock_ticks() < latest.asked_ticks + latest.length_ticks && !pause_is_on)
        return true;
    windows.listening_since_ticks = 0;
    return false;
}

void windows_open(int64_t since_ticks)
{
    if (since_ticks) {
        int64_t cost_ticks = clock_ticks() - since_ticks;
        latest.start_ticks = start_if_answered_at(since_ticks) + cost_ticks;
        latest.opening_ticks += cost_ticks;
        spool->overhead_ticks += cost_ticks;
    }
    windows.open_number = latest.number;
}

struct calibration {
    void (*run)(void *);
    void *argument;
    int64_t fewest_ticks; /* of the fastest run */
    int64_t own_ticks;    /* the hook's part in that run */
};

static void run_in_window(void *argument)
{
    struct calibration *calibration = argument;
    const struct track_window *window = &recorder_current_track->window;
    int64_t end_ticks = window->end_ticks;
    int64_t start_ticks = clock_ticks();
    calibration->run(calibration->argument);
    int64_t ticks = clock_ticks() - start_ticks;
    if (end_ticks && ticks < calibration->fewest_ticks) {
        calibration->fewest_ticks = ticks;
        calibration->own_ticks = window->end_ticks - end_ticks;
    }
}

void windows_calibrate(void (*run)(void *), void *argument, int calls, int64_t plain_ticks)
{
    struct calibration calibration = {.run = run, .argument = argument, .fewest_ticks = INT64_MAX};
    windows.cost_factor = WINDOWS_FACTOR_ONE;
    windows.usual_own_ticks = INT64_MAX;
    latest.start_ticks = clock_ticks();
    latest.length_ticks = INT64_MAX / 2 / LONGEST_STRETCH;
    windows.open_number = ++latest.number;
    recorder_calibrate(run_in_window, &calibration);
    windows.open_number = 0;
    latest.opening_ticks = 0;
    int64_t cost_ticks = MAX(calibration.fewest_ticks - plain_ticks, calibration.own_ticks);
    if (calibration.own_ticks <= 0)
        return;
    windows.call_cost_ticks = cost_ticks / calls;
    windows.usual_own_ticks = USUAL_OWN_TIMES * calibration.own_ticks / calls;
    windows.cost_factor = cost_ticks * WINDOWS_FACTOR_ONE / calibration.own_ticks;
}

/* The interpreter's part of the cost is no larger for a call that was slow in the hook. */
void windows_prolong_slowly(struct track *track, int64_t own_ticks)
{
    struct track_window *window = &track->window;
    if (window->end_ticks > window->last_ticks)
        return;
    int64_t usual_ticks = windows.usual_own_ticks;
    window->end_ticks += usual_ticks * windows.cost_factor / WINDOWS_FACTOR_ONE +
                         MIN(own_ticks - usual_ticks, clock_ticks_in(LONGEST_CALL_NS));
}

static void join_window(struct track *track, uint32_t number)
{
    if (!latest.start_ticks)
        latest.start_ticks = start_if_answered_at(clock_ticks());
    track->window.number = number;
    track->window.weight = latest.weight;
    track->window.end_ticks = latest.start_ticks + latest.length_ticks;
    track->window.plain_end_ticks = track->window.end_ticks;
    track->window.last_ticks = latest.start_ticks + LONGEST_STRETCH * latest.length_ticks;
    track->window.knows_calls = false;
}

bool windows_follow(struct track *track)
{
    uint32_t number = windows.open_number;
    if (!number)
        return false;
    if (number != track->window.number)
        join_window(track, number);
    track->window.entry_ticks = clock_ticks();
    if (track->window.entry_ticks < track->window.end_ticks) {
        if (!atomic_exchange(&latest.was_heard, true))
            windows.heard_count++;
        return true;
    }
    if (atomic_compare_exchange_strong(&windows.open_number, &number, 0)) {
        int64_t cost_ticks = track->window.end_ticks - track->window.plain_end_ticks;
        latest.watching_ticks += cost_ticks;
        spool->watching_ticks += cost_ticks;
        budget_spend(cost_ticks);
        windows.listening_since_ticks = 0;
        if (interpreter.close_window)
            interpreter.close_window();
    }
    return false;
}

struct spool_watched *windows_record_of(struct track *track, struct spool_node *node)
{
    struct track_window *window = &track->window;
    uint32_t place = node->flags >> WINDOWS_PLACE_SHIFT;
    if (place)
        return spool_at(window->records.items[place - 1]);
    GUARD_SCOPE();
    struct spool_watched *record = NULL;
    if (window->records.count < MOST_RECORDS && ARRAY_RESERVE(window->records, 1))
        record = spool_allocate_published(sizeof *record, track->number, CHUNK_REFERENCED);
    if (!record) {
        spool_note(SHORTFALL_CALLS_LOST);
        return NULL;
    }
    record->node = spool_offset(node);
    record->earlier_calls = (int64_t)map_get(&window->earlier_calls, record->node);
    window->records.items[window->records.count++] = spool_offset(record);
    node->flags |= (uint32_t)window->records.count << WINDOWS_PLACE_SHIFT;
    if (track->shared->role == TRACK_SCRATCH)
        return record;
    do
        record->next = spool->watched_calls;
    while (!atomic_compare_exchange_weak(&spool->watched_calls, &(uint32_t){record->next},
                                         spool_offset(record)));
    return record;
}

void windows_count_first(struct track *track, struct spool_node *node)
{
    struct spool_watched *record = windows_record_of(track, node);
    if (!record)
        return;
    record->latest_window = track->window.number;
    record->calls++;
    record->weight += track->window.weight;
    windows_spend_on_opening(track, FIRST_CALL_NS);
}

void windows_spend_on_opening(struct track *track, int64_t cost_ns)
{
    int64_t cost_ticks = clock_ticks_in(cost_ns);
    track->window.end_ticks += cost_ticks;
    track->window.plain_end_ticks += cost_ticks;
    latest.opening_ticks += cost_ticks;
    spool->overhead_ticks += cost_ticks;
}

void windows_note_earlier_calls(struct track *track)
{
    GUARD_SCOPE();
    int64_t start_ticks = clock_ticks();
    track->window.has_earlier_calls = true;
    for (size_t i = 0; i < call_tree_slot_count(track); i++) {
        const struct spool_node *node = spool_at(track->slots[i]);
        if (track->slots[i] && !(node->flags & NODE_COUNTED) && node->calls >= FEWEST_EARLIER_CALLS)
            map_put(&track->window.earlier_calls, track->slots[i], (uint64_t)node->calls);
    }
    spool_add_overhead(start_ticks);
}
