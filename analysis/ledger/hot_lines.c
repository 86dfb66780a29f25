#include "analysis/ledger/hot_lines.h"

#include "common/map.h"

#include <math.h>

struct line_sum {
    struct hot_line hot;
    struct user_line present; /* on the rank that is being added */
    double on_main_thread_s;  /* a part of the time of `present` */
    /* These fields sum up the main thread's communication through libraries. */
    const struct ledger_row *library_row; /* the latest such row */
    double library_s;                     /* on that row's rank */
    size_t library_ranks;
};

typedef ARRAY(struct line_sum) line_sums;

static bool is_counted(const struct ledger_row *row)
{
    return (row->phase == PHASE_LOOP || row->phase == PHASE_WHOLE_RUN) && !row->imports &&
           !row->is_native_worker;
}

/* A rank has one row of a library's communication for each function that the line is in. */
static void add_library_row(struct line_sum *sum, const struct ledger_row *row)
{
    if (sum->library_row && sum->library_row->rank == row->rank) {
        sum->library_s += row->time_s;
    } else {
        if (sum->library_row)
            sum->hot.library_comm_s = fmin(sum->hot.library_comm_s, sum->library_s);
        else
            sum->hot.library_comm_s = INFINITY;
        sum->library_s = row->time_s;
        sum->library_ranks++;
    }
    sum->library_row = row;
}

/*
 * A line that does nothing but call a library that communicates has no rank yet on which it takes
 * longest.
 */
static void settle_library_rows(struct line_sum *sum, const struct ledger *ledger)
{
    const struct ledger_row *row = sum->library_row;
    if (!row || sum->library_ranks < ledger->ranks) {
        sum->hot.library_comm_s = 0;
        return;
    }
    sum->hot.library_comm_s = fmin(sum->hot.library_comm_s, sum->library_s);
    if (!sum->hot.line.site)
        sum->hot.line = (struct user_line){.site = row->site,
                                           .function = row->function,
                                           .rank = row->rank,
                                           .on_main_thread = true};
}

/* The command by which multiprocessing starts a process is no line of the program's. */
static bool starts_worker(const struct ledger_row *row)
{
    return row->thread && strcmp(row->site->file, "<string>") == 0 &&
           (!row->function || strcmp(row->function->name, "<module>") == 0);
}

static bool awaits_pool(const struct ledger_row *row, const struct pools *pools)
{
    bool waits = row->time_class == LEDGER_BLOCKED || row->time_class == LEDGER_ASLEEP;
    return waits && !row->thread && map_get(&pools->waiting_lines, pools_line_key(row->site));
}

/* A worker that blocks within a task is not idle. */
static enum ledger_class class_of_row(const struct ledger_row *row, const struct pools *pools)
{
    if (!pools->list.count)
        return row->time_class;
    if (starts_worker(row))
        return LEDGER_IDLE;
    if (row->time_class == LEDGER_IDLE && map_get(&pools->task_lines, pools_line_key(row->site)))
        return LEDGER_BLOCKED;
    return row->time_class;
}

struct ledger_row hot_lines_place_row(const struct ledger_row *row, const struct pools *pools)
{
    struct ledger_row placed = *row;
    placed.time_class = class_of_row(row, pools);
    if (!row->thread || !pools->forking_lines.count)
        return placed;
    uint64_t key = pools_line_key(row->site);
    uintptr_t site = map_get(&pools->forking_lines, key);
    if (site && !map_get(&pools->task_lines, key)) {
        placed.site = (const struct function_profile *)site;
        placed.function = NULL;
    }
    return placed;
}

/* The ledger's rows come rank by rank. */
static void add_row(struct line_sum *sum, const struct ledger_row *row, double share_of_ranks)
{
    enum ledger_class time_class = row->time_class;
    sum->hot.class_s[time_class] += share_of_ranks * row->time_s;
    if (time_class == LEDGER_COMMUNICATION || time_class == LEDGER_IDLE || time_class == LEDGER_GIL)
        return;
    struct user_line *line = &sum->present;
    if (!line->site || line->rank != row->rank) {
        *line = (struct user_line){.site = row->site, .function = row->function, .rank = row->rank};
        sum->on_main_thread_s = 0;
    }
    line->time_s += row->time_s;
    if (time_class == LEDGER_BLOCKED)
        line->blocked_s += row->time_s;
    if (time_class == LEDGER_ASLEEP)
        line->asleep_s += row->time_s;
    if (!row->thread)
        sum->on_main_thread_s += row->time_s;
    line->on_main_thread = sum->on_main_thread_s >= line->time_s / 2;
    if (line->time_s > sum->hot.line.time_s)
        sum->hot.line = *line;
    /* Rounding must not lift the mean of equal ranks above their maximum. */
    sum->hot.mean_s = fmin(sum->hot.mean_s + share_of_ranks * row->time_s, sum->hot.line.time_s);
}

static bool add_rows(struct hot_lines *hot, line_sums *sums, const struct profile *profile,
                     const struct ledger *ledger, const struct pools *pools)
{
    struct map places = {0}; /* maps a line to its index + 1 */
    bool well = true;
    FOR_EACH (row, ledger->rows) {
        if (!is_counted(row))
            continue;
        double share_of_ranks = row->weight / (double)profile->ranks_present;
        if (!row->thread)
            hot->main_thread_s += share_of_ranks * row->time_s;
        if (!row->site)
            continue;
        struct ledger_row placed = hot_lines_place_row(row, pools);
        uint64_t key = hash_text((uint64_t)placed.site->line, placed.site->file);
        well = map_get(&places, key) ||
               (ARRAY_PUSH(*sums, (struct line_sum){0}) && map_put(&places, key, sums->count));
        if (!well)
            break;
        struct line_sum *sum = &sums->items[map_get(&places, key) - 1];
        add_row(sum, &placed, share_of_ranks);
        if (row->by_library && !row->thread)
            add_library_row(sum, row);
        if (awaits_pool(row, pools))
            sum->hot.pool_wait_s += share_of_ranks * row->time_s;
    }
    FOR_EACH (sum, *sums)
        settle_library_rows(sum, ledger);
    map_free(&places);
    return well;
}

static int longest_first(const void *left, const void *right)
{
    const struct hot_line *a = &((const struct line_sum *)left)->hot;
    const struct hot_line *b = &((const struct line_sum *)right)->hot;
    if (!a->line.site || !b->line.site)
        return ORDER(!a->line.site, !b->line.site);
    return ORDER(hot_line_longest_s(b) - b->pool_wait_s, hot_line_longest_s(a) - a->pool_wait_s)
               ?: ORDER(a->line.site->id, b->line.site->id);
}

static int planned_position(const struct hot_lines *earlier, const struct hot_line *hot)
{
    for (size_t i = 0; i < earlier->count; i++)
        if (user_line_is_same(earlier->list[i].line.site, hot->line.site))
            return earlier->list[i].planned;
    return -1;
}

/* A wait for a device is a blocked line, unless the samples name what ran meanwhile. */
static void explain(struct hot_line *hot, struct user_lines *lines)
{
    user_lines_explain(lines, &hot->line);
    if (!hot->line.natives[0].function && hot->mean_s > 0)
        hot->line.blocked_s += hot->line.time_s * hot->class_s[LEDGER_DEVICE_WAIT] / hot->mean_s;
}

void hot_lines_find(struct hot_lines *hot, struct user_lines *lines, const struct ledger *ledger,
                    const struct pools *pools)
{
    const struct profile *profile = lines->profile;
    /* Without samples only the lines of intercepted calls are known, and they need not be hot. */
    if (!profile->trace->rows[TABLE_LINE_SAMPLES] && !profile->uses_gpu)
        return;
    struct hot_lines earlier = *hot;
    *hot = (struct hot_lines){0};
    line_sums sums = {0};
    if (!add_rows(hot, &sums, profile, ledger, pools))
        trace_out_of_memory(profile->trace);
    SORT(sums, longest_first);
    FOR_EACH (sum, sums) {
        hot->total_s += hot_line_mean_s(&sum->hot) - sum->hot.pool_wait_s;
        if (!sum->hot.line.site || hot->count == MOST_HOT_LINES)
            continue;
        explain(&sum->hot, lines);
        sum->hot.planned = earlier.count ? planned_position(&earlier, &sum->hot) : (int)hot->count;
        hot->list[hot->count++] = sum->hot;
    }
    free(sums.items);
}
