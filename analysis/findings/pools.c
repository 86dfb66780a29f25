/*
 * This module finds pools whose workers idle. Each line that submits tasks gets the cures that fit
 * its tasks, a replay of the tasks scores them, and the best becomes the line's one finding.
 */
#include "analysis/findings/pools.h"

#include "analysis/findings/candidates.h"
#include "analysis/workers/pool_savings.h"
#include "analysis/workers/pools.h"

#include <math.h>
#include <sys/param.h>

#define SMALLEST_SHARE 0.1 /* a share of the time in which the line's pools were at work */
/* A round with fewer tasks than this share of the workers leaves some of them idle. */
#define NARROW_ROUND_SHARE 0.8
#define WAITING_SHARE 0.125 /* a share of the pools' time, in which the parent holds tasks back */
#define LARGE_TASK_BYTES 5e4
#define LONGEST_TINY_S 0.01
#define LONG_TASK_RATIO 1.5 /* to the mean of the others in its round */
/* A cure that is easier, or nearer the root, is preferred if it saves this share of another's. */
#define PREFERRED_SHARE 0.5
enum { MOST_SITES = 12, FEWEST_TINY_TASKS = 100, FEWEST_ROUNDS = 4, FEWEST_LARGE_TASKS = 4 };

/* These are the tasks from one line, in all pools. */
struct line_tasks {
    const struct function_profile *site;
    const struct pool *pool;                 /* the busiest pool that has any of them */
    const struct function_profile *function; /* the function of the longest task */
    double count;
    double rounds;
    double bytes;
    double result_bytes;
    double exact_count; /* the tasks with rows of their own, among which rounds can be told */
    double busy_s;
    double cost_s;
    double stall_s;
    double longest_s;
    double waiting_s; /* of the parent, between the submissions of one round */
    double tail_s;    /* the longest task that outlasted the rest of its round by far */
    double span_s;    /* of those pools that are on the same rank as `pool` */
};

typedef ARRAY(struct line_tasks) line_task_list;

static struct line_tasks *line_of(line_task_list *lines, struct map *positions,
                                  const struct pool *pool, const struct task *task)
{
    uint64_t key = pools_line_key(task->site);
    if (!map_get(positions, key) &&
        !(ARRAY_PUSH(*lines, (struct line_tasks){.site = task->site, .pool = pool}) &&
          map_put(positions, key, lines->count)))
        return NULL;
    return &lines->items[map_get(positions, key) - 1];
}

/*
 * The round is the tasks from `first` up to `end`. Returns the task that ends last if it is long,
 * or else NULL.
 */
static const struct task *tail_of_round(const struct task *first, const struct task *end)
{
    const struct task *last = first;
    double busy_s = 0;
    double count = 0;
    for (const struct task *task = first; task < end; task++) {
        if (task->end_ns > last->end_ns)
            last = task;
        busy_s += task->busy_s;
        count += (double)task->count;
    }
    if (count < 2 || last->count > 1)
        return NULL;
    if (last->busy_s > LONG_TASK_RATIO * (busy_s - last->busy_s) / (count - 1))
        return last;
    return NULL;
}

static void add_task(struct line_tasks *line, const struct pool *pool, const struct task *task)
{
    if (!task->begins_round && pool->rank == line->pool->rank)
        line->waiting_s += task->delay_s * (1 - pool->parent_share);
    line->count += (double)task->count;
    line->exact_count += task->count == 1;
    line->rounds += task->count == 1 && task->begins_round;
    line->bytes += (double)task->bytes;
    line->result_bytes += (double)task->result_bytes;
    line->busy_s += task->busy_s;
    line->cost_s += task->cost_s;
    line->stall_s += task->stall_s;
    if (task->busy_s >= line->longest_s) {
        line->longest_s = task->busy_s;
        line->function = task->function;
    }
}

static bool add_pool(line_task_list *lines, struct map *positions, const struct pool *pool)
{
    const struct task *const end = pool->tasks.items + pool->tasks.count;
    const struct task *round = pool->tasks.items;
    int64_t until_ns = pool->from_ns;
    FOR_EACH (task, pool->tasks) {
        struct line_tasks *line = NULL;
        if (task->site)
            line = line_of(lines, positions, pool, task);
        if (task->site && !line)
            return false;
        if (line)
            add_task(line, pool, task);
        if (line && line->pool->rank == pool->rank)
            line->span_s += (double)MAX(task->end_ns - until_ns, 0) / 1e9;
        until_ns = MAX(until_ns, task->end_ns);
        if (task + 1 < end && !task[1].begins_round)
            continue;
        const struct task *tail = tail_of_round(round, task + 1);
        line = tail && tail->site ? line_of(lines, positions, pool, tail) : NULL;
        if (line)
            line->tail_s = fmax(line->tail_s, tail->busy_s);
        round = task + 1;
    }
    return true;
}

static int longest_first(const void *left, const void *right)
{
    const struct line_tasks *a = left;
    const struct line_tasks *b = right;
    return ORDER(b->span_s, a->span_s) ?: ORDER(a->site->id, b->site->id);
}

static bool fits(const struct line_tasks *line, enum task_cure cure)
{
    const struct pool *pool = line->pool;
    bool is_large = (line->bytes + line->result_bytes) / line->count >= LARGE_TASK_BYTES;
    switch (cure) {
    case TASKS_WITHOUT_DATA:
        return is_large && line->count >= FEWEST_LARGE_TASKS;
    case TASKS_IN_CHUNKS:
        return !is_large && line->count >= FEWEST_TINY_TASKS &&
               line->busy_s / line->count < LONGEST_TINY_S && line->cost_s > line->busy_s / 2;
    case TASKS_AT_ONCE:
        /* The parent may keep too few tasks in flight, though there is always one. */
        if (line->waiting_s > WAITING_SHARE * line->span_s &&
            line->count >= FEWEST_ROUNDS * (double)pool->workers)
            return true;
        return line->rounds >= FEWEST_ROUNDS &&
               line->exact_count / line->rounds < NARROW_ROUND_SHARE * (double)pool->workers;
    case TASKS_FED_IN_TIME:
        return line->stall_s > line->cost_s;
    case TASKS_WITH_PARENTS_WORK:
        return pool->workers > 1;
    case TASKS_LONGEST_FIRST:
    case TASKS_SPLIT:
        return line->tail_s > 0;
    default:
        return false;
    }
}

static enum finding_kind kind_of(enum task_cure cure)
{
    if (cure == TASKS_WITHOUT_DATA)
        return FINDING_TASK_DATA;
    if (cure == TASKS_IN_CHUNKS)
        return FINDING_TINY_TASKS;
    if (cure == TASKS_LONGEST_FIRST || cure == TASKS_SPLIT)
        return FINDING_POOL_TAIL;
    return FINDING_POOL_STARVED;
}

/*
 * Selects the lines where the parent works while its workers idle. An iterator runs on a thread of
 * the pool's.
 */
static double feeds_pool(const struct line_samples *samples, const struct line_sample *sample,
                         const void *context)
{
    const struct pools *pools = context;
    (void)samples;
    return sample->site && !sample->on_main_thread && !sample->in_child &&
           line_sample_is_useful(sample) &&
           !map_get(&pools->task_lines, pools_line_key(sample->site));
}

static struct user_line find_cause(const struct evidence *evidence, const struct line_tasks *line,
                                   enum task_cure cure, double saving_s)
{
    int64_t rank = line->pool->rank;
    struct user_line cause = {0};
    if (cure == TASKS_WITH_PARENTS_WORK)
        cause = user_lines_first(evidence->lines, rank, -1, pools_parent_at_work, line->pool);
    if (cure == TASKS_FED_IN_TIME)
        cause = user_lines_first(evidence->lines, rank, -1, feeds_pool, evidence->pools);
    if (cause.site && (cure == TASKS_WITH_PARENTS_WORK || cause.time_s > saving_s / 4))
        return cause;
    return (struct user_line){.site = line->site, .rank = rank, .on_main_thread = true};
}

static void propose_for_line(struct proposals *proposals, const struct evidence *evidence,
                             const struct line_tasks *line)
{
    static const enum task_cure by_preference[] = {
        TASKS_WITHOUT_DATA,      TASKS_IN_CHUNKS,     TASKS_AT_ONCE, TASKS_FED_IN_TIME,
        TASKS_WITH_PARENTS_WORK, TASKS_LONGEST_FIRST, TASKS_SPLIT};
    enum task_cure best = TASKS_AS_THEY_WERE;
    double saving_s = 0;
    for (size_t i = 0; i < COUNT_OF(by_preference); i++) {
        struct task_change change = {.cure = by_preference[i], .site = line->site};
        if (!fits(line, change.cure))
            continue;
        double tried_s = pool_savings_s(evidence->pools, evidence->profile, change);
        if (tried_s >= SMALLEST_SHARE * line->span_s && PREFERRED_SHARE * tried_s > saving_s) {
            best = change.cure;
            saving_s = tried_s;
        }
    }
    if (best == TASKS_AS_THEY_WERE)
        return;
    const struct pool *pool = line->pool;
    struct finding finding = {
        .kind = kind_of(best),
        .rank = pool->rank,
        .line = line->site,
        .cause_line = find_cause(evidence, line, best, saving_s),
        .pool = {.cure = best,
                 .function = line->function,
                 .workers = pool->workers,
                 .tasks = (int64_t)line->count,
                 .idle_share = fmax(1 - pool->busy_s / pool->offered_s, 0),
                 .mean_s = line->busy_s / line->count,
                 .cost_s = line->cost_s / line->count,
                 .tail_s = line->tail_s,
                 .bytes = line->bytes / line->count,
                 .result_bytes = line->result_bytes / line->count},
        .saving_s = saving_s,
        .is_replayed = true,
    };
    finding.claim = (struct claim){.depth = DEPTH_CAUSE, .site = finding.cause_line.site};
    /* Where the workers are ranks, their uneven loads are the same fault. */
    if (pool->flags & POOL_SPANS_RANKS) {
        finding.claim.function = line->function;
        finding.claim.all_lateness = true;
    }
    proposals_add(proposals, &finding, saving_s);
}

bool propose_pool_faults(struct proposals *proposals, const struct evidence *evidence)
{
    line_task_list lines = {0};
    struct map positions = {0}; /* maps a line to its index + 1 */
    bool well = true;
    FOR_EACH (pool, evidence->pools->list)
        well = well && (!pool->is_team || add_pool(&lines, &positions, pool));
    SORT(lines, longest_first);
    for (size_t i = 0; well && i < MIN(lines.count, MOST_SITES); i++)
        if (evidence_may_matter(evidence, lines.items[i].span_s))
            propose_for_line(proposals, evidence, &lines.items[i]);
    map_free(&positions);
    free(lines.items);
    return well || trace_out_of_memory(evidence->profile->trace);
}

static bool is_of_mpi_pool(const struct function_profile *place)
{
    return place && strstr(place->file, "/mpi4py/futures/");
}

bool finding_blames_pool_library(const struct finding *finding, const struct evidence *evidence)
{
    return evidence->pools->list.count &&
           (is_of_mpi_pool(finding->function) || is_of_mpi_pool(finding->library) ||
            (finding_is_of_calls(finding) && is_of_mpi_pool(finding->line)));
}
