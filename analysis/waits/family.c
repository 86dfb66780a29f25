#include "analysis/waits/family.h"

#include "common/hash.h"

#include <math.h>
#include <signal.h>

/*
 * A library's child spends its life in one of these functions. A worker calls `get` there for a
 * task.
 */
static const struct {
    const char *file;
    const char *name;
    enum child_role role;
} serving_loops[] = {
    {"/multiprocessing/pool.py", "worker", CHILD_IDLE},
    {"/concurrent/futures/process.py", "_process_worker", CHILD_IDLE},
    {"/loky/process_executor.py", "_process_worker", CHILD_IDLE},
    {"/torch/utils/data/_utils/worker.py", "_worker_loop", CHILD_IDLE},
    {"/resource_tracker.py", "main", CHILD_HELPER},
    {"/multiprocessing/forkserver.py", "main", CHILD_HELPER},
};

/* A reading holds one rank's rows. */
struct reading {
    const struct profile *profile;
    const struct own_code *own;
    int64_t rank;
    int64_t end_ns;
    struct rows processes;
    struct rows threads;
    struct rows stacks;
    struct rows last_lines;
};

static const struct function_profile *function_at(const struct reading *reading, int64_t id)
{
    if (id < 0)
        return NULL;
    return &reading->profile->functions[id];
}

static struct ending read_ending(const struct reading *reading, size_t row)
{
    int64_t *const *column = reading->processes.numbers;
    struct ending ending = {
        .state = (enum process_state)column[PROCESSES_state][row],
        .code = column[PROCESSES_code][row],
        .function = function_at(reading, column[PROCESSES_function][row]),
        .site = function_at(reading, column[PROCESSES_site][row]),
        .site_is_sampled = column[PROCESSES_sampled][row] != 0,
        .ago_s = ((double)reading->end_ns - (double)column[PROCESSES_end_ns][row]) / 1e9};
    TEXT_SET(ending.exception.type, "%s", rows_text(&reading->processes, PROCESSES_exception, row));
    TEXT_SET(ending.exception.message, "%s",
             rows_text(&reading->processes, PROCESSES_message, row));
    return ending;
}

static bool read_thread(struct child_thread *thread, const struct reading *reading, int64_t row,
                        double end_ns)
{
    int64_t *const *stacks = reading->stacks.numbers;
    for (size_t i = 0; i < reading->stacks.count; i++) {
        if (stacks[STACKS_thread][i] != row)
            continue;
        const struct function_profile *function = function_at(reading, stacks[STACKS_function][i]);
        if (!ARRAY_PUSH(thread->stack, function))
            return false;
        thread->runs_own_code |= function->file[0] && own_code_defines(reading->own, function) &&
                                 python_path_origin(function->file) != PYTHON_STRING;
        thread->since_s = fmax(end_ns - (double)stacks[STACKS_start_ns][i], 0) / 1e9;
    }
    int64_t *const *lines = reading->last_lines.numbers;
    for (size_t i = 0; i < reading->last_lines.count; i++) {
        if (lines[LAST_LINES_thread][i] != row)
            continue;
        thread->line = function_at(reading, lines[LAST_LINES_site][i]);
        thread->is_blocked = lines[LAST_LINES_blocked][i] != 0;
        thread->runs_own_code = true;
    }
    return true;
}

static bool read_threads(struct child *child, const struct reading *reading, double end_ns)
{
    int64_t *const *column = reading->threads.numbers;
    for (size_t row = 0; row < reading->threads.count; row++) {
        if (column[THREADS_pid][row] != child->pid)
            continue;
        struct child_thread thread = {.is_main = column[THREADS_thread_id][row] == child->pid,
                                      .since_s = NAN};
        bool well = read_thread(&thread, reading, (int64_t)row, end_ns);
        if (well && !thread.stack.count && !thread.line)
            continue;
        if (!well || !ARRAY_PUSH(child->threads, thread)) {
            free(thread.stack.items);
            return false;
        }
        if (thread.is_main) {
            child->threads.items[child->threads.count - 1] = child->threads.items[0];
            child->threads.items[0] = thread;
        }
    }
    return true;
}

bool child_runs_own_code(const struct child *child)
{
    FOR_EACH (thread, child->threads)
        if (thread->runs_own_code)
            return true;
    return false;
}

static enum child_role role_of_living(const struct child *child)
{
    if (child_runs_own_code(child) || !child->threads.count)
        return CHILD_BUSY;
    const call_stack *stack = &child->threads.items[0].stack;
    for (size_t depth = stack->count; depth-- > 0;) {
        const struct function_profile *function = stack->items[depth];
        bool gets_task =
            depth + 1 < stack->count && text_ends_with(stack->items[depth + 1]->name, "get");
        for (size_t i = 0; i < COUNT_OF(serving_loops); i++)
            if (strcmp(function->name, serving_loops[i].name) == 0 &&
                text_ends_with(function->file, serving_loops[i].file)) {
                if (serving_loops[i].role == CHILD_HELPER || gets_task)
                    return serving_loops[i].role;
                return CHILD_BUSY;
            }
    }
    return CHILD_BUSY;
}

/* The resource tracker, for one, reports leaks by its exit status. */
static bool is_line_of_helper(const struct function_profile *site)
{
    for (size_t i = 0; i < COUNT_OF(serving_loops) && site; i++)
        if (serving_loops[i].role == CHILD_HELPER &&
            text_ends_with(site->file, serving_loops[i].file))
            return true;
    return false;
}

/* Pools end their workers with SIGTERM, so that signal is no failure. */
static enum child_role role_of(const struct child *child)
{
    const struct ending *ending = &child->ending;
    if (is_line_of_helper(ending->site))
        return CHILD_HELPER;
    /* A child that fails once its rank has gone, as on a broken pipe, is no cause. */
    if (ending->state != PROCESS_RUNNING && ending->ago_s < 0)
        return CHILD_DONE;
    if (ending_has_exception(ending))
        return CHILD_FAILED;
    if (ending->state == PROCESS_RUNNING)
        return role_of_living(child);
    if (ending->state == PROCESS_REPLACED)
        return CHILD_DONE;
    bool is_orderly = (ending->state == PROCESS_EXITED && !ending->code) ||
                      (ending->state == PROCESS_KILLED && ending->code == SIGTERM);
    if (!is_orderly)
        return CHILD_FAILED;
    if (ending->function || ending->site)
        return CHILD_STOPPED;
    return CHILD_DONE;
}

static bool read_rows(struct reading *reading)
{
    struct trace *trace = reading->profile->trace;
    int64_t functions = trace->rows[TABLE_FUNCTIONS];
    struct rows *processes = &reading->processes;
    if (!trace_read_rank(trace, TABLE_PROCESSES, reading->rank, processes) ||
        !trace_check_range(trace, TABLE_PROCESSES, processes, PROCESSES_function, -1, functions) ||
        !trace_check_range(trace, TABLE_PROCESSES, processes, PROCESSES_site, -1, functions) ||
        !trace_check_range(trace, TABLE_PROCESSES, processes, PROCESSES_count, 1, UINT32_MAX))
        return false;
    if (reading->profile->rank_rows.numbers[RANKS_state][reading->rank] == RANK_COMPLETE)
        return true;
    return trace_read_rank(trace, TABLE_THREADS, reading->rank, &reading->threads) &&
           trace_read_rank(trace, TABLE_STACKS, reading->rank, &reading->stacks) &&
           trace_check_range(trace, TABLE_STACKS, &reading->stacks, STACKS_function, 0,
                             functions) &&
           trace_read_rank(trace, TABLE_LAST_LINES, reading->rank, &reading->last_lines) &&
           trace_check_range(trace, TABLE_LAST_LINES, &reading->last_lines, LAST_LINES_site, 0,
                             functions);
}

static bool add_child(struct family *family, const struct reading *reading, size_t row)
{
    int64_t *const *column = reading->processes.numbers;
    struct child fresh = {.pid = column[PROCESSES_pid][row],
                          .count = column[PROCESSES_count][row],
                          .ending = read_ending(reading, row)};
    if (!ARRAY_PUSH(family->children, fresh))
        return false;
    struct child *child = &family->children.items[family->children.count - 1];
    child->role = role_of(child);
    if (child->role == CHILD_DONE)
        return true;
    bool well = read_threads(child, reading, (double)column[PROCESSES_end_ns][row]);
    child->role = role_of(child);
    return well;
}

bool family_read(struct family *family, const struct profile *profile, const struct own_code *own,
                 int64_t rank)
{
    if (!trace_rank_rows(profile->trace, TABLE_PROCESSES, rank))
        return true;
    struct reading reading = {.profile = profile,
                              .own = own,
                              .rank = rank,
                              .end_ns = profile->rank_rows.numbers[RANKS_end_ns][rank]};
    bool well = read_rows(&reading);
    for (size_t row = 0; row < reading.processes.count && well; row++) {
        if (reading.processes.numbers[PROCESSES_child][row])
            well = add_child(family, &reading, row) || trace_out_of_memory(profile->trace);
        else
            family->own = read_ending(&reading, row);
    }
    rows_free(&reading.processes);
    rows_free(&reading.threads);
    rows_free(&reading.stacks);
    rows_free(&reading.last_lines);
    return well;
}

void family_free(struct family *family)
{
    FOR_EACH (child, family->children) {
        FOR_EACH (thread, child->threads)
            free(thread->stack.items);
        free(child->threads.items);
    }
    free(family->children.items);
}

uint64_t child_thread_likeness(const struct child_thread *thread)
{
    uint64_t hash = hash_add(thread->is_main, (uintptr_t)thread->line);
    return hash_bytes(hash, thread->stack.items, thread->stack.count * sizeof(void *));
}

uint64_t child_likeness(const struct child *child)
{
    const struct ending *ending = &child->ending;
    uint64_t hash = hash_add(1, child->role);
    if (child->role == CHILD_BUSY) {
        FOR_EACH (thread, child->threads)
            hash += child_thread_likeness(thread);
    } else if (child->role == CHILD_FAILED || child->role == CHILD_STOPPED) {
        hash = hash_add(hash_add(hash, ending->state), (uint64_t)ending->code);
        const struct function_profile *place = ending->site;
        if (!place)
            place = ending->function;
        hash = hash_add(hash, (uintptr_t)place);
        hash = hash_text(hash, ending->exception.type);
    }
    return hash;
}
