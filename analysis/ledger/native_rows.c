#include "analysis/ledger/native_rows.h"

#include "analysis/lines/user_lines.h"
#include "analysis/workers/thread_use.h"

#include <math.h>
#include <sys/param.h>

struct poster {
    ledger_rows *rows;
    size_t first_row;
    const struct profile *profile;
    const struct rank_phases *phases;
    thread_work_list list;
};

static bool may_hold_spinning(const struct ledger_row *row, const struct thread_work *work)
{
    bool is_running = row->time_class == LEDGER_NATIVE || row->time_class == LEDGER_KERNEL;
    if (!is_running || row->pid != work->pid)
        return false;
    if (work->member)
        return row->thread && !row->function;
    return user_line_is_same(row->site, work->site);
}

/* Takes a share of the rows that hold a thread's spinning, and makes it idle. */
static bool make_idle(struct poster *poster, const struct thread_work *work, double share)
{
    ledger_rows *rows = poster->rows;
    for (size_t i = poster->first_row, end = rows->count; i < end && share > 0; i++) {
        if (!may_hold_spinning(&rows->items[i], work))
            continue;
        struct ledger_row *row = &rows->items[i];
        row->estimated = true;
        struct ledger_row idle = *row;
        idle.time_class = LEDGER_IDLE;
        idle.time_s *= share;
        idle.in_runtime_s *= share;
        row->time_s -= idle.time_s;
        row->in_runtime_s -= idle.in_runtime_s;
        if (!ARRAY_PUSH(*rows, idle))
            return false;
    }
    return true;
}

/* The starter's rows also hold the line's serial work, and its time without a core. */
static bool idle_starter(struct poster *poster, const struct thread_work *work)
{
    const struct rank_profile *rank = poster->phases->rank;
    double running_s = rank->useful_s - rank->blocked_s;
    double stretch = fmax(running_s / fmax(running_s - rank->descheduled_s, LEDGER_SHORTEST_S), 1);
    double line_s = 0;
    for (size_t i = poster->first_row; i < poster->rows->count; i++)
        if (may_hold_spinning(&poster->rows->items[i], work))
            line_s += poster->rows->items[i].time_s;
    double share = fmin(stretch * work->spinning_s / line_s,
                        work->spinning_s / (work->spinning_s + work->working_s));
    return make_idle(poster, work, share);
}

/* Where whole stacks were sampled, the workers have rows already, for the time that they ran. */
static bool idle_sampled_workers(struct poster *poster, const struct thread_work *first,
                                 const struct thread_work *end)
{
    struct thread_work all = {.pid = first->pid, .member = 1};
    for (const struct thread_work *work = first; work < end; work++) {
        if (!work->member)
            continue;
        all.working_s += work->working_s;
        all.spinning_s += work->spinning_s;
    }
    return make_idle(poster, &all, all.spinning_s / (all.spinning_s + all.working_s));
}

static bool post(struct poster *poster, struct ledger_row row, const struct thread_work *work,
                 double time_s)
{
    const struct rank_phases *phases = poster->phases;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        if (phases->has_loop == (phase == PHASE_WHOLE_RUN))
            continue;
        struct interval interval = INTERVAL_ALL;
        if (phases->has_loop)
            interval = phases->intervals[phase];
        row.phase = phase;
        row.time_s = time_s * thread_work_share_within(work, interval);
        row.in_runtime_s =
            time_s * thread_work_share_within(work, interval_common(interval, phases->runtime));
        if (row.time_s > LEDGER_SHORTEST_S && !ARRAY_PUSH(*poster->rows, row))
            return false;
    }
    return true;
}

/*
 * A worker lives from its first region to its last. A thread that only spun and slept is no worker.
 */
static bool post_worker(struct poster *poster, const struct thread_work *first,
                        const struct thread_work *end, int64_t thread)
{
    struct ledger_row row = {.rank = poster->phases->rank->rank,
                             .thread = thread,
                             .pid = first->pid,
                             .is_native_worker = true,
                             .estimated = true,
                             .weight = poster->phases->weight};
    struct thread_work life = {.when = {INT64_MAX, INT64_MIN}};
    for (const struct thread_work *work = first; work < end; work++) {
        if (!work->site && !(work->working_s > 0))
            continue;
        life.working_s += work->working_s;
        life.when.from_ns = MIN(life.when.from_ns, work->when.from_ns);
        life.when.to_ns = MAX(life.when.to_ns, work->when.to_ns);
        row.function = work->function;
        row.site = work->site;
        row.time_class = LEDGER_NATIVE;
        if (!post(poster, row, work, work->working_s))
            return false;
    }
    row.function = row.site = NULL;
    row.time_class = LEDGER_IDLE;
    double life_s = ((double)life.when.to_ns - (double)life.when.from_ns) / 1e9;
    return !(life.working_s > 0) || post(poster, row, &life, life_s - life.working_s);
}

static int by_worker(const void *left, const void *right)
{
    const struct thread_work *a = left;
    const struct thread_work *b = right;
    return ORDER(a->pid, b->pid) ?: ORDER(a->member, b->member);
}

static bool post_all(struct poster *poster)
{
    const struct trace *trace = poster->profile->trace;
    bool is_sampled = poster->profile->facts.mode & MODE_SAMPLE;
    int64_t thread = MAX(trace_rank_rows(trace, TABLE_THREADS, poster->phases->rank->rank), 1);
    bool well = true;
    SORT(poster->list, by_worker);
    FOR_EACH (work, poster->list)
        if (!work->member && work->site && work->spinning_s > 0)
            well = well && idle_starter(poster, work);
    const struct thread_work *first = poster->list.items;
    const struct thread_work *last = first + poster->list.count;
    for (const struct thread_work *end = first + 1; end <= last && well; end++) {
        if (end < last && end->pid == first->pid && (is_sampled || end->member == first->member))
            continue;
        if (is_sampled)
            well = idle_sampled_workers(poster, first, end);
        else if (first->member)
            well = post_worker(poster, first, end, thread++);
        first = end;
    }
    return well;
}

bool native_rows_post(ledger_rows *rows, size_t first_row, const struct profile *profile,
                      const struct rank_phases *phases)
{
    struct poster poster = {
        .rows = rows, .first_row = first_row, .profile = profile, .phases = phases};
    bool well = thread_work_read(&poster.list, profile, phases->rank->rank) &&
                (!poster.list.count || post_all(&poster) || trace_out_of_memory(profile->trace));
    free(poster.list.items);
    return well;
}
