#include "analysis/workers/task_replay.h"

#include <math.h>
#include <sys/param.h>

/* Handing a task over plausibly takes at most this long, on a busy machine. */
#define HAND_OVER_S 0.005
#define SLOWEST_BYTES_PER_S 2e7
#define SUBMITTING_S 0.001 /* the most that the parent plausibly takes to submit a task */
/* A worker may note a task's end a little after the parent has seen the result. */
#define LATE_END_S 0.001
#define LATE_END_SHARE 0.1
#define SMALL_TASK_COST_S 0.0002 /* the cost that stays when a task's data is gone */
#define USUAL_HAND_OVER_S 0.001
#define LONGEST_PAUSE_S 0.25
#define CHUNK_TASKS 100.0
enum { MOST_PIECES = 64, TASKS_SEARCHED = 256 };

static double seconds_between(int64_t from_ns, int64_t to_ns)
{
    if (to_ns > from_ns)
        return (double)(to_ns - from_ns) / 1e9;
    return 0;
}

static double moving_s(const struct task *task)
{
    return (double)(task->bytes + task->result_bytes) / SLOWEST_BYTES_PER_S;
}

/* Returns the task that ended last before this one began, or -1. */
static int64_t latest_ended(const struct pool *pool, int64_t position)
{
    const struct task *tasks = pool->tasks.items;
    int64_t latest = -1;
    for (int64_t i = MAX(position - TASKS_SEARCHED, 0); i < position; i++)
        if (tasks[i].end_ns <= tasks[position].start_ns &&
            (latest < 0 || tasks[i].end_ns > tasks[latest].end_ns))
            latest = i;
    return latest;
}

/* Only one input is recorded. If a task has more and began late, it waited for the last to end. */
static int64_t find_input(const struct pool *pool, const struct task *task, int64_t free_ns,
                          const struct map *position_by_key)
{
    if (task->inputs <= 0)
        return -1;
    int64_t known = (int64_t)map_get(position_by_key, (uint64_t)task->input_key) - 1;
    if (known >= 0 && task->inputs > 1 && seconds_between(free_ns, task->start_ns) > HAND_OVER_S)
        return latest_ended(pool, task - pool->tasks.items);
    return known;
}

/* `previous` is the same worker's previous task, or NULL. */
static void divide_idle_time(const struct pool *pool, struct task *task,
                             const struct task *previous, int64_t ready_ns)
{
    double idle_s = fmax(seconds_between(task->start_ns, task->end_ns) - task->busy_s, 0);
    double plausible_s = HAND_OVER_S * (double)task->count + moving_s(task);
    /* Before its first task a worker may still have been starting. */
    if (previous) {
        idle_s += seconds_between(MAX(ready_ns, previous->end_ns), task->start_ns);
        plausible_s += moving_s(previous);
    }
    task->cost_s = pool->flags & POOL_RUNS_GRAPHS ? idle_s : fmin(idle_s, plausible_s);
    task->stall_s = idle_s - task->cost_s;
}

/* A pool that hands tasks over in quick succession does so in bursts, with pauses between them. */
static void count_pauses_as_cost(struct pool *pool)
{
    double idle_s = 0;
    FOR_EACH (task, pool->tasks)
        idle_s += task->cost_s + task->stall_s;
    if (idle_s > USUAL_HAND_OVER_S * (double)pool->task_count)
        return;
    FOR_EACH (task, pool->tasks) {
        if (task->count > 1 || task->stall_s > LONGEST_PAUSE_S)
            continue;
        task->cost_s += task->stall_s;
        task->stall_s = 0;
    }
}

bool task_replay_prepare(struct pool *pool)
{
    struct map position_by_key = {0}; /* maps a key to its task's position + 1 */
    struct map latest_by_worker = {0};
    int64_t ready_ns = pool->tasks.items[0].start_ns;
    int64_t all_ended_ns = ready_ns;
    int64_t nearly_ended_ns = ready_ns;
    bool well = true;
    FOR_EACH (task, pool->tasks) {
        bool is_submitted = task->is_joined && !task->is_fed && task->submitted_ns > ready_ns;
        task->begins_round =
            task == pool->tasks.items || (is_submitted && task->submitted_ns >= nearly_ended_ns);
        if (is_submitted) {
            task->delay_s =
                seconds_between(task->begins_round ? all_ended_ns : ready_ns, task->submitted_ns);
            ready_ns = task->submitted_ns;
        }
        const struct task *previous =
            (const struct task *)(uintptr_t)map_get(&latest_by_worker, (uint64_t)task->worker);
        int64_t free_ns = ready_ns;
        if (previous)
            free_ns = MAX(previous->end_ns, ready_ns);
        task->input = find_input(pool, task, free_ns, &position_by_key);
        if (task->input >= 0)
            free_ns = MAX(free_ns, pool->tasks.items[task->input].end_ns);
        divide_idle_time(pool, task, previous, free_ns);

        double late_s = fmin(LATE_END_S, LATE_END_SHARE * task->busy_s);
        all_ended_ns = MAX(all_ended_ns, task->end_ns);
        nearly_ended_ns = MAX(nearly_ended_ns, task->end_ns - (int64_t)(late_s * 1e9));
        pool->round_count += task->begins_round;
        well &= map_put(&latest_by_worker, (uint64_t)task->worker, (uintptr_t)task);
        if (pool->flags & POOL_RUNS_GRAPHS)
            well &= map_put(&position_by_key, (uint64_t)task->key,
                            (uint64_t)(task - pool->tasks.items) + 1);
    }
    count_pauses_as_cost(pool);
    map_free(&position_by_key);
    map_free(&latest_by_worker);
    return well;
}

/* A step is a task as the change leaves it. */
struct step {
    int64_t position; /* among the pool's tasks */
    int64_t pieces;   /* how many pieces of it may run side by side */
    bool begins_round;
    bool may_move;
    double delay_s;
    double length_s;
    double feeding_s; /* of the pool's one thread that hands tasks over */
    double processor_s;
};

static struct step step_of(const struct pool *pool, const struct task *task,
                           struct task_change change)
{
    bool is_cured = user_line_is_same(task->site, change.site);
    double count = (double)task->count;
    double workers = (double)task->workers;
    double cost_s = task->cost_s;
    double stall_s = task->stall_s;
    struct step step = {.position = task - pool->tasks.items,
                        .pieces = task->count,
                        .begins_round = task->begins_round,
                        .delay_s = task->delay_s,
                        .processor_s = fmin(task->processor_s, task->busy_s)};
    switch (is_cured ? change.cure : TASKS_AS_THEY_WERE) {
    case TASKS_AS_THEY_WERE:
        break;
    case TASKS_LONGEST_FIRST:
        step.may_move = task->input < 0;
        break;
    case TASKS_SPLIT:
        if (task->input < 0)
            step.pieces = MOST_PIECES;
        break;
    case TASKS_AT_ONCE:
        if (!task->begins_round)
            step.delay_s *= pool->parent_share;
        step.begins_round = false;
        if (task->count > 1)
            stall_s = 0;
        break;
    case TASKS_FED_IN_TIME:
        if (stall_s > 0)
            cost_s = fmin(cost_s, SMALL_TASK_COST_S * count);
        stall_s = 0;
        break;
    case TASKS_WITH_PARENTS_WORK:
        step.delay_s *= 1 - pool->parent_share * (1 - 1 / workers);
        if (task->is_fed)
            stall_s = 0;
        break;
    case TASKS_IN_CHUNKS:
        step.delay_s = fmax(step.delay_s - SUBMITTING_S * count, 0);
        cost_s /= CHUNK_TASKS;
        break;
    case TASKS_WITHOUT_DATA:
        step.delay_s = fmax(step.delay_s - moving_s(task), 0);
        cost_s = fmin(cost_s, SMALL_TASK_COST_S * count);
        break;
    }
    step.length_s = task->busy_s + cost_s + stall_s;
    /* If its worker stalled for long, the feeding set the pace of all the workers. */
    step.feeding_s = (cost_s + stall_s + fmin(stall_s, task->busy_s)) / workers;
    return step;
}

static int longest_first(const void *left, const void *right)
{
    const struct step *a = left;
    const struct step *b = right;
    return ORDER(b->length_s / (double)b->pieces, a->length_s / (double)a->pieces)
               ?: ORDER(a->position, b->position);
}

/* The parent submits at the same moments as before. */
static void put_longest_first(struct step *steps, size_t count, const struct pool *pool)
{
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && steps[first].may_move && steps[end].may_move &&
                              !steps[end].begins_round;)
            end++;
        if (end - first < 2)
            continue;
        qsort(steps + first, end - first, sizeof *steps, longest_first);
        for (size_t i = first; i < end; i++) {
            steps[i].begins_round = pool->tasks.items[i].begins_round;
            steps[i].delay_s = pool->tasks.items[i].delay_s;
        }
    }
}

struct clocks {
    double *free_s; /* a heap: when each worker is free */
    size_t workers;
    double ready_s; /* of the latest submission */
    double feeder_s;
    double cores_s; /* when the cores would have done all the work so far */
    double end_s;
};

/* Makes the worker that is free first busy until `until_s`. */
static void occupy_first(struct clocks *clocks, double until_s)
{
    double *heap = clocks->free_s;
    size_t at = 0;
    for (size_t child = 1; child < clocks->workers; child = 2 * at + 1) {
        if (child + 1 < clocks->workers && heap[child + 1] < heap[child])
            child++;
        if (heap[child] >= until_s)
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = until_s;
}

/* Returns when the step ends. */
static double run_step(struct clocks *clocks, const struct step *step, double input_s,
                       int64_t cores)
{
    int64_t pieces = MIN(step->pieces, MIN((int64_t)clocks->workers, MOST_PIECES));
    clocks->ready_s += step->delay_s;
    double end_s = 0;
    for (int64_t i = 0; i < pieces; i++) {
        clocks->feeder_s = fmax(clocks->feeder_s, clocks->ready_s);
        double start_s = fmax(fmax(clocks->feeder_s, input_s), clocks->free_s[0]);
        clocks->feeder_s += step->feeding_s / (double)pieces;
        end_s = start_s + step->length_s / (double)pieces;
        occupy_first(clocks, end_s);
    }
    if (cores)
        clocks->cores_s =
            fmax(clocks->cores_s, clocks->ready_s) + step->processor_s / (double)cores;
    clocks->end_s = fmax(clocks->end_s, fmax(end_s, clocks->cores_s));
    return end_s;
}

static double run_steps(const struct pool *pool, const struct step *steps, int64_t workers,
                        double *free_s, double *ends_s)
{
    struct clocks clocks = {.free_s = free_s};
    for (size_t i = 0; i < pool->tasks.count; i++) {
        const struct task *task = &pool->tasks.items[steps[i].position];
        size_t size = (size_t)workers;
        if (!size)
            size = (size_t)task->workers;
        if (steps[i].begins_round)
            clocks.ready_s = clocks.end_s;
        if (!i || (steps[i].begins_round && size != clocks.workers)) {
            clocks.workers = size;
            memset(free_s, 0, size * sizeof *free_s);
        }
        double input_s = task->input >= 0 ? ends_s[task->input] : 0;
        ends_s[steps[i].position] = run_step(&clocks, &steps[i], input_s, pool->cores);
    }
    return clocks.end_s;
}

/* Work that moves from the parent to the workers takes their time too. */
static double least_with_parents_work_s(const struct pool *pool)
{
    double work_s = pool->busy_s;
    FOR_EACH (task, pool->tasks)
        work_s += task->delay_s * pool->parent_share;
    return work_s / (double)pool->workers;
}

double task_replay_length_s(const struct pool *pool, struct task_change change)
{
    size_t count = pool->tasks.count;
    struct step *steps = calloc(count, sizeof *steps);
    double *ends_s = calloc(count, sizeof *ends_s);
    double *free_s = calloc((size_t)MAX(change.workers, pool->workers), sizeof *free_s);
    double length_s = NAN;
    if (steps && ends_s && free_s) {
        for (size_t i = 0; i < count; i++)
            steps[i] = step_of(pool, &pool->tasks.items[i], change);
        if (change.cure == TASKS_LONGEST_FIRST)
            put_longest_first(steps, count, pool);
        length_s = run_steps(pool, steps, change.workers, free_s, ends_s);
        if (change.cure == TASKS_WITH_PARENTS_WORK)
            length_s = fmax(length_s, least_with_parents_work_s(pool));
    }
    free(steps);
    free(ends_s);
    free(free_s);
    return length_s;
}
