#include "sources/sampler/native_threads.h"

#include "common/map.h"
#include "lib/process/clock.h"
#include "lib/record/episode.h"
#include "lib/record/tracks/tracks.h"
#include "lib/settings/settings.h"
#include "lib/spool/spool.h"
#include "sources/sampler/capture.h"
#include "sources/sampler/sample_signal.h"
#include "sources/sampler/team_captures.h"
#include "sources/sampler/thread_runtimes.h"

#include <sys/param.h>

enum {
    MOST_ROWS_WITH_LINES = 4096,
    MOST_TRIES = 4,   /* after which a thread is taken to belong to no pool */
    RECENT_TICKS = 4, /* a worker that has run within so many takes part in the present region */
    SAVED_TICKS = 3,  /* for how long a starter's processor time waits for a sample */
    CREDIT_NS = 10000000, /* how far its samples may run ahead of that time */
};

/* What is known of the thread with the same place in `sampled_threads`. */
static struct member {
    int thread_id;
    int64_t used_ns; /* its processor time at the last look */
    int64_t looked_ticks;

    /* These fields describe a worker. */
    int pool;
    int tries;
    int64_t counted_ns; /* the part of its processor time that captures have stood for */
    int64_t due_ns;     /* its processor time at the next capture */
    int64_t ran_ticks;  /* when it was last seen to have run */

    /* These fields describe a starter. */
    bool has_run_python; /* so it is no worker once Python has forgotten it */
    int64_t saved_ns;    /* processor time that no sample has stood for yet */
    bool knows_wait;     /* it has not run since it was found blocked, as `wait` says */
    struct thread_activity wait;
} members[MOST_SAMPLED_THREADS];
static int member_count; /* none from here on has been used */

static struct team {
    struct map rows; /* their offsets */
    bool has_workers;
    int worker_counts[MOST_POOLS];
    int blas_pool;        /* whose workers were last seen in a BLAS, or 0 */
    int starter_id;       /* or 0 */
    uint32_t track;       /* the offset of the starter's root */
    bool has_begun;       /* a region has been seen */
    int64_t serial_ns;    /* since the latest region; it counts only if another follows */
    int64_t period_ticks; /* between the latest two looks */
    const struct spool_thread_work *waiting_row; /* of the starter at its last sample, or NULL */
} team;

void native_threads_start(void)
{
    map_free(&team.rows);
    team = (struct team){0};
    for (int i = 0; i < member_count; i++)
        members[i].thread_id = 0;
}

static int64_t ns_in(int64_t ticks)
{
    enum { SECOND_NS = 1000000000 };
    return (int64_t)((double)ticks * SECOND_NS / (double)clock_ticks_in(SECOND_NS));
}

static uint32_t innermost_own_place(const struct python_stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        if (stack->frames[i].is_own && stack->frames[i].place >> SPOOL_FUNCTION_BITS)
            return stack->frames[i].place;
    return 0;
}

/* The time of a row that finds no room in the spool goes nowhere. */
static struct spool_thread_work *row_for(struct spool_thread_work wanted, int64_t now_ticks)
{
    static struct spool_thread_work lost;
    wanted.track = team.track;
    if (team.rows.count >= MOST_ROWS_WITH_LINES && !map_get(&team.rows, spool_thread_key(&wanted)))
        wanted.place = 0;
    uint32_t offset = (uint32_t)map_get(&team.rows, spool_thread_key(&wanted));
    struct spool_thread_work *row;
    if (offset) {
        row = spool_at(offset);
    } else {
        row = spool_allocate_published(sizeof wanted, 0, CHUNK_THREAD_WORK);
        if (!row)
            return &lost;
        wanted.first_ticks = now_ticks - team.period_ticks;
        *row = wanted;
        map_put(&team.rows, spool_thread_key(&wanted), spool_offset(row));
    }
    row->last_ticks = now_ticks;
    return row;
}

static struct spool_thread_work key_of_worker(const struct member *worker, uint32_t place)
{
    return (struct spool_thread_work){.place = place,
                                      .member = (uint16_t)(worker - members + 1),
                                      .pool = (uint8_t)worker->pool,
                                      .runtime = (uint8_t)thread_runtimes_kind(worker->pool)};
}

static void add_sample(struct spool_thread_work *row, struct thread_activity activity,
                       int64_t time_ns)
{
    row->samples++;
    if (activity.is_waiting)
        row->spinning_ns += time_ns;
    else
        row->working_ns += time_ns;
    if (activity.is_in_blas && !activity.is_waiting)
        row->blas_ns += time_ns;
}

/* A BLAS's kernel hides its callers, so work there does not tell whose thread this is. */
static void identify(struct member *worker, struct thread_activity activity, int64_t now_ticks)
{
    if (!activity.pool) {
        worker->tries += !activity.is_in_blas;
        return;
    }
    if (thread_runtimes_kind(activity.pool) == RUNTIME_BLAS && !activity.is_waiting)
        return;
    worker->pool = activity.pool;
    team.has_workers = true;
    team.worker_counts[worker->pool]++;
    row_for(key_of_worker(worker, 0), now_ticks);
}

static void collect_worker(struct member *worker, const struct team_capture *capture)
{
    struct thread_activity activity = thread_runtimes_read(&capture->top, capture->is_in_call);
    if (!worker->pool)
        identify(worker, activity, capture->ticks);
    if (!worker->pool || !capture->is_of_worker)
        return;
    uint32_t place = 0;
    if (!activity.is_waiting)
        place = innermost_own_place(&capture->starter);
    add_sample(row_for(key_of_worker(worker, place), capture->ticks), activity,
               MAX(capture->processor_ns - worker->counted_ns, 0));
    worker->counted_ns = capture->processor_ns;
    if (activity.is_in_blas && !activity.is_waiting)
        team.blas_pool = worker->pool;
}

/* The result is all zero if the thread is not blocked. */
static struct thread_activity read_blocked(const struct sampled_thread *thread)
{
    static struct stack_top top;
    if (sampled_threads_read_registers(thread, &top.registers) == SAMPLE_RUNNING)
        return (struct thread_activity){0};
    team_captures_copy_stack(&top);
    return thread_runtimes_read(&top, true);
}

/* Captures come at set amounts of processor time, so they favour no part of a burst of work. */
static void request_from_worker(struct sampled_thread *thread, struct member *worker,
                                struct team_capture *capture)
{
    int64_t period_ns = ns_in(team.period_ticks);
    worker->due_ns = MAX(worker->due_ns + period_ns, worker->used_ns);
    capture->is_of_worker = true;
    capture->state = TEAM_CAPTURE_WANTED;
    /* Where whole stacks are sampled, the signal comes anyway. */
    if (!settings_sample_stacks() &&
        !capture_signal_after(thread, MAX(worker->due_ns - worker->used_ns, 1)))
        capture->state = TEAM_CAPTURE_IDLE;
}

static void look_at_worker(struct sampled_thread *thread, struct member *worker, bool has_run,
                           int64_t now_ticks)
{
    if (!worker->pool && worker->tries >= MOST_TRIES)
        return;
    struct team_capture *capture = team_captures_of(thread);
    if (!capture)
        return;
    if (has_run)
        worker->ran_ticks = now_ticks;
    if (capture->state == TEAM_CAPTURE_TAKEN)
        capture_name_all();
    if (capture->state == TEAM_CAPTURE_NAMED) {
        collect_worker(worker, capture);
        capture->state = TEAM_CAPTURE_IDLE;
    }
    if (!worker->pool) {
        struct thread_status status = sampled_threads_status(thread);
        if (!status.running)
            identify(worker, read_blocked(thread), now_ticks);
        /* A signal that stayed pending could be taken by sigwait. */
        if (status.blocked_signals >> (SAMPLE_SIGNAL - 1) & 1) {
            worker->tries++;
            return;
        }
        if (!worker->pool && (!status.running || worker->tries >= MOST_TRIES))
            return;
    }
    if (capture->state == TEAM_CAPTURE_IDLE)
        request_from_worker(thread, worker, capture);
}

static bool starters_matter(void)
{
    return team.has_workers || thread_runtimes_have_regions();
}

static void choose_starter(const struct sampled_thread *thread)
{
    team.starter_id = thread->thread_id;
    team_captures_starter_state = thread->python_state;
    const struct track *track = thread->track;
    if (!track)
        track = tracks_of_thread(thread->thread_id);
    if (track)
        team.track = track->shared->root;
}

static void look_at_starter(struct sampled_thread *thread, struct member *starter, int64_t ran_ns)
{
    if (!team.starter_id)
        choose_starter(thread);
    if (!starters_matter())
        return;
    struct team_capture *capture = team_captures_of(thread);
    if (!capture)
        return;
    /* No sample is coming for the rest, which was spent in communication. */
    int64_t most_ns = ns_in(thread->pending_ticks + SAVED_TICKS * team.period_ticks);
    starter->saved_ns = MIN(starter->saved_ns + ran_ns, most_ns);
    starter->knows_wait &= ran_ns == 0;
    capture->is_of_worker = false;
    if (capture->state == TEAM_CAPTURE_TAKEN)
        capture_name_all();
    /* The thread's usual capture has been charged by now, unless it has only just been taken. */
    if (capture->state == TEAM_CAPTURE_IDLE ||
        (capture->state == TEAM_CAPTURE_NAMED && thread->state <= CAPTURE_WANTED))
        capture->state = TEAM_CAPTURE_WANTED;
}

/* The capture may be that of an earlier thread. */
static void begin_member(const struct sampled_thread *thread, struct member *member)
{
    *member = (struct member){.thread_id = thread->thread_id};
    member_count = MAX(member_count, (int)(member - members) + 1);
    struct team_capture *capture = team_captures_find(thread);
    if (capture && capture->state == TEAM_CAPTURE_TAKEN)
        capture_name_all();
    if (capture)
        capture->state = TEAM_CAPTURE_IDLE;
}

static void cancel_request(const struct sampled_thread *thread)
{
    struct team_capture *capture = team_captures_find(thread);
    enum team_capture_state wanted = TEAM_CAPTURE_WANTED;
    if (capture)
        atomic_compare_exchange_strong(&capture->state, &wanted, TEAM_CAPTURE_IDLE);
}

void native_threads_look(struct sampled_thread *thread, int64_t used_ns, int64_t now_ticks,
                         int64_t ticks)
{
    if (!thread_runtimes_exist())
        return;
    struct member *member = &members[thread - sampled_threads];
    if (member->thread_id != thread->thread_id) {
        begin_member(thread, member);
        /* The thread may be older than the episode. */
        if (episode_is_used)
            member->used_ns = member->counted_ns = used_ns;
    }
    int64_t ran_ns = used_ns - member->used_ns;
    /* After a pause, a worker's time so far is not to count, and its signal may be used up. */
    bool has_paused = member->looked_ticks && member->looked_ticks < now_ticks - ticks;
    if (has_paused) {
        member->counted_ns = used_ns;
        cancel_request(thread);
    }
    member->looked_ticks = now_ticks;
    member->used_ns = used_ns;
    team.period_ticks = ticks;
    member->has_run_python |= thread->python_state || thread->thread_id == spool->pid;
    if (thread->python_state && !member->pool)
        look_at_starter(thread, member, ran_ns);
    else if (!member->has_run_python || member->pool)
        look_at_worker(thread, member, ran_ns > 0, now_ticks);
}

/* A sample stands for its time, as far as the thread has had a core for that long. */
static int64_t spend_processor_time(struct member *starter, int64_t ticks)
{
    int64_t time_ns = MAX(MIN(ns_in(ticks), starter->saved_ns + CREDIT_NS), 0);
    starter->saved_ns -= time_ns;
    return time_ns;
}

/* A BLAS's kernel hides its callers, so the workers tell whether it runs on OpenMP's threads. */
static int pool_of_region(struct thread_activity activity)
{
    if (activity.pool && thread_runtimes_kind(activity.pool) != RUNTIME_BLAS)
        return activity.pool;
    if (activity.is_in_blas && team.blas_pool &&
        thread_runtimes_kind(team.blas_pool) != RUNTIME_BLAS)
        return team.blas_pool;
    if (team.worker_counts[activity.pool])
        return activity.pool;
    return 0;
}

/*
 * A worker that gets nothing to do still wakes, and so has a row at the line. On a busy machine,
 * the starter's sample may stand for many periods, and the worker may have woken in any of them.
 */
static void list_workers(int pool, uint32_t place, int64_t now_ticks, int64_t sample_ticks)
{
    int64_t since_ticks = now_ticks - MAX(RECENT_TICKS * team.period_ticks, sample_ticks);
    for (int i = 0; i < sampled_thread_count && place; i++)
        if (members[i].pool == pool && members[i].thread_id == sampled_threads[i].thread_id &&
            members[i].ran_ticks >= since_ticks)
            row_for(key_of_worker(&members[i], place), now_ticks);
}

static struct spool_thread_work *enter_region(const struct sampled_thread *thread, int pool,
                                              int64_t now_ticks, int64_t sample_ticks)
{
    choose_starter(thread);
    if (team.has_begun && team.serial_ns)
        row_for((struct spool_thread_work){0}, now_ticks)->working_ns += team.serial_ns;
    team.serial_ns = 0;
    team.has_begun = true;
    uint32_t place = innermost_own_place(&thread->capture->python);
    list_workers(pool, place, now_ticks, sample_ticks);
    return row_for((struct spool_thread_work){.place = place,
                                              .pool = (uint8_t)pool,
                                              .runtime = (uint8_t)thread_runtimes_kind(pool)},
                   now_ticks);
}

/* `row` is NULL unless the starter waits in a region. */
static void note_wait(const struct sampled_thread *thread, struct spool_thread_work *row,
                      int64_t time_ns)
{
    if (row && row == team.waiting_row)
        row->still_waiting_ns += time_ns;
    if (thread->thread_id == team.starter_id)
        team.waiting_row = row;
}

static void charge_running(const struct sampled_thread *thread, struct member *starter,
                           int64_t end_ticks, int64_t ticks)
{
    struct team_capture *capture = team_captures_find(thread);
    if (!capture || capture->state != TEAM_CAPTURE_NAMED)
        return;
    struct thread_activity activity = thread_runtimes_read(&capture->top, capture->is_in_call);
    capture->state = TEAM_CAPTURE_IDLE;
    int64_t time_ns = spend_processor_time(starter, ticks);
    int pool = pool_of_region(activity);
    struct spool_thread_work *row = NULL;
    if (pool)
        row = enter_region(thread, pool, end_ticks, ticks);
    if (row)
        add_sample(row, activity, time_ns);
    else if (thread->thread_id == team.starter_id)
        team.serial_ns += time_ns;
    note_wait(thread, activity.is_waiting ? row : NULL, time_ns);
}

/* A starter that is blocked elsewhere waits for others, whose own efficiency counts that time. */
static void charge_blocked(const struct sampled_thread *thread, struct member *starter,
                           enum sample_state state, int64_t end_ticks, int64_t ticks)
{
    if (!starter->knows_wait)
        starter->wait = read_blocked(thread);
    starter->knows_wait = true;
    int pool = pool_of_region(starter->wait);
    struct spool_thread_work *row = NULL;
    if (pool)
        row = enter_region(thread, pool, end_ticks, ticks);
    if (row && starter->wait.is_waiting)
        row->asleep_ns += ns_in(ticks);
    else if (row)
        row->working_ns += ns_in(ticks);
    else if (state == SAMPLE_ASLEEP && thread->thread_id == team.starter_id)
        team.serial_ns += ns_in(ticks);
    note_wait(thread, starter->wait.is_waiting ? row : NULL, ns_in(ticks));
}

void native_threads_charge(const struct sampled_thread *thread, enum sample_state state,
                           int64_t end_ticks, int64_t ticks)
{
    struct member *starter = &members[thread - sampled_threads];
    if (!thread->python_state)
        return;
    if (sample_state_is_running(state) && thread->thread_id != spool->job_thread_id)
        spool->others_ready_ticks += ticks;
    if (!starters_matter() || starter->thread_id != thread->thread_id || starter->pool)
        return;
    if (sample_state_is_running(state))
        charge_running(thread, starter, end_ticks, ticks);
    else if (team.has_workers)
        charge_blocked(thread, starter, state, end_ticks, ticks);
}
