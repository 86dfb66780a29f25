/*
 * This file prints the timeline of each rank that is shown, and the messages and critical path
 * between the ranks.
 */
#include "analysis/timeline/holes.h"
#include "analysis/timeline/overview.h"
#include "tools/report/report.h"
#include "tools/report/workers.h"
#include "tools/wording.h"

#include <math.h>
#include <sys/param.h>

enum {
    MOST_BLOCKS = 200000,
    MOST_ROWS = 64,
    MOST_THREADS = 8,
    MOST_WORKER_ROWS = 320,
    MOST_TASKS = 40000,
    MOST_STEPS = 40000,
    MOST_LAUNCHES = 20000
};

struct drawing {
    struct report *report;
    struct call_path_finder finder;
    int64_t span_ns;
    int64_t ranks_shown;
    int64_t now_ns;
    bool *is_worker; /* by the number of a thread of the rank that is being drawn */
};

/*
 * A block is five numbers: the gap before it, its length, its two paths, and its per cent in MPI.
 */
static void print_block(void *context, const struct block *block)
{
    struct drawing *drawing = context;
    const int64_t numbers[] = {block->start_ns - drawing->now_ns, block->end_ns - block->start_ns,
                               block->code, block->mpi, llround(100 * block->mpi_share)};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        json_integer(&drawing->report->json, NULL, numbers[i]);
    drawing->now_ns = block->end_ns;
}

static void print_path_times(struct drawing *drawing, const struct rows *nodes)
{
    struct report *report = drawing->report;
    int64_t *drawn_as = drawing->finder.by_node.items;
    int64_t *times_ns = calloc(report->drawn + 1, sizeof *times_ns);
    for (size_t i = 0; i < nodes->count; i++) {
        if (drawn_as[i] >= 0)
            drawn_as[i] = report->drawn_as[drawn_as[i]];
        else
            drawn_as[i] = -1;
        if (times_ns && drawn_as[i] >= 0)
            times_ns[drawn_as[i]] += nodes->numbers[NODES_exclusive_ns][i];
    }
    if (times_ns)
        json_integers(&report->json, "own_ns", times_ns, report->drawn);
    else
        trace_out_of_memory(report->summary.profile.trace);
    free(times_ns);
}

/* Workers follow the main thread, in their own order. */
static int busiest_first(const void *left, const void *right, void *context)
{
    const struct thread *a = left;
    const struct thread *b = right;
    const bool *is_worker = context;
    int order = ORDER(b->is_main, a->is_main) ?: ORDER(is_worker[b->number], is_worker[a->number]);
    if (!order && !is_worker[a->number])
        order = ORDER(b->events, a->events);
    return order ?: ORDER(a->number, b->number);
}

/* Drops the threads that have nothing to show. Returns how many of the rest get a row. */
static size_t choose_threads(const struct drawing *drawing, struct rank_timeline *timeline)
{
    thread_list *threads = &timeline->threads;
    int64_t *const *column = timeline->nodes.numbers;
    size_t kept = 0;
    size_t most = (size_t)(MOST_ROWS / drawing->ranks_shown);
    size_t workers = 0;
    for (size_t t = 0; t < threads->count; t++) {
        workers += drawing->is_worker[t];
        bool is_active =
            threads->items[t].events || threads->items[t].is_main || drawing->is_worker[t];
        for (size_t i = 0; i < timeline->nodes.count && !is_active; i++)
            is_active = column[NODES_thread][i] == (int64_t)t && column[NODES_samples][i];
        if (is_active)
            threads->items[kept++] = threads->items[t];
    }
    threads->count = kept;
    if (kept)
        qsort_r(threads->items, kept, sizeof *threads->items, busiest_first, drawing->is_worker);
    if (workers)
        most = MIN(MAX(workers + 1, MOST_THREADS), MOST_WORKER_ROWS / (size_t)drawing->ranks_shown);
    else
        most = MIN(most, MOST_THREADS);
    return MIN(kept, most);
}

/* Prints the start and end of each hole. Only a thinned thread has this list. */
static void print_holes(struct json *json, struct trace *trace, const struct thread *thread)
{
    interval_set holes = {0};
    if (holes_read(&holes, trace, thread) && holes.count) {
        json_open(json, "holes", '[');
        FOR_EACH (hole, holes) {
            json_open(json, NULL, '{');
            json_integer(json, "start", hole->from_ns);
            json_integer(json, "end", hole->to_ns);
            json_close(json, '}');
        }
        json_close(json, ']');
    }
    free(holes.items);
}

static void print_threads(struct drawing *drawing, struct rank_timeline *timeline, int64_t rank)
{
    struct json *json = &drawing->report->json;
    drawing->is_worker = report_find_workers(drawing->report, rank, timeline->threads.count);
    if (!drawing->is_worker) {
        trace_out_of_memory(timeline->profile->trace);
        return;
    }
    size_t rows = choose_threads(drawing, timeline);
    json_count(json, "threads_left_out", (int64_t)(timeline->threads.count - rows));
    json_open(json, "threads", '[');
    for (const struct thread *thread = timeline->threads.items;
         thread < timeline->threads.items + rows; thread++) {
        /* The first thread gets half of the rank's blocks, and the others share the rest. */
        int64_t parts = 1;
        if (thread != timeline->threads.items)
            parts = 2 * ((int64_t)rows - 1);
        else if (rows > 1)
            parts = 2;
        int64_t halves = MOST_BLOCKS / 2 / drawing->ranks_shown / parts;
        bool fits = thread->events +
                        trace_rank_rows(timeline->profile->trace, TABLE_SAMPLES, thread->rank) <=
                    halves;
        struct overview overview = {.group_by_node = drawing->finder.by_node.items,
                                    .groups = drawing->report->drawn,
                                    .resolution_ns = fits ? 0 : drawing->span_ns / halves + 1,
                                    .on_block = print_block,
                                    .context = drawing};
        drawing->now_ns = 0;
        json_open(json, NULL, '{');
        json_count(json, "number", thread->number);
        json_text(json, "name", wording_thread(timeline->profile, thread).text);
        json_count(json, "resolution_ns", overview.resolution_ns);
        if (drawing->is_worker[thread->number])
            report_print_worker(drawing->report, thread,
                                drawing->span_ns / MOST_TASKS * drawing->ranks_shown *
                                    (int64_t)rows);
        print_holes(json, timeline->profile->trace, thread);
        json_open(json, "blocks", '[');
        overview_walk(&overview, timeline, thread);
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
    free(drawing->is_worker);
}

void report_print_timelines(struct report *report)
{
    struct json *json = &report->json;
    const struct profile *profile = &report->summary.profile;
    struct drawing drawing = {.report = report};
    int64_t from_ns;
    int64_t to_ns;
    profile_extent(profile, &from_ns, &to_ns);
    drawing.span_ns = MAX(to_ns - from_ns, 0);
    json_integer(json, "from_ns", from_ns);
    json_integer(json, "to_ns", to_ns);
    json_count(json, "events", profile->trace->rows[TABLE_TIMELINE]);
    json_count(json, "ranks_chosen", (int64_t)profile->ranks.count);
    FOR_EACH (rank, profile->ranks)
        drawing.ranks_shown += report->shown[rank->rank];
    json_open(json, "shown", '[');
    FOR_EACH (rank, profile->ranks) {
        struct rank_timeline timeline;
        if (!report->shown[rank->rank] || rank->state == RANK_MISSING || !drawing.ranks_shown)
            continue;
        if (rank_timeline_open(&timeline, profile, rank->rank) &&
            call_paths_find(&drawing.finder, &report->summary.paths, profile, &timeline.nodes)) {
            json_open(json, NULL, '{');
            json_count(json, "rank", rank->rank);
            json_text(json, "host", rank->host);
            json_real(json, "useful_s", rank->useful_s);
            print_path_times(&drawing, &timeline.nodes);
            print_threads(&drawing, &timeline, rank->rank);
            if (profile->uses_gpu)
                report_print_launches(report, &timeline, MOST_LAUNCHES / drawing.ranks_shown + 1);
            json_close(json, '}');
        }
        rank_timeline_close(&timeline);
    }
    json_close(json, ']');
    call_path_finder_free(&drawing.finder);
}

void report_print_flows(struct report *report)
{
    struct json *json = &report->json;
    const struct flows *flows = &report->flows;
    json_count(json, "messages_between_shown", flows->messages);
    json_open(json, "arrows", '[');
    FOR_EACH (p, flows->events) {
        const int64_t numbers[] = {p->sent.rank,       p->sent.thread,
                                   p->sent.ns,         p->received.rank,
                                   p->received.thread, p->received.ns - p->sent.ns};
        if (p->bytes >= 0)
            json_integers(json, NULL, numbers, COUNT_OF(numbers));
    }
    json_close(json, ']');

    /*
     * The critical path is listed backwards. Each step is a rank, and the time up to which the path
     * runs there.
     */
    struct moment end = report->summary.waits.replay.last_arrival;
    struct moment moment = end;
    int64_t steps = 1;
    while (report->summary.by_wait && flows_step_back(flows, &moment))
        steps++;
    int64_t stride = steps / MOST_STEPS + 1;
    json_flag(json, "critical_is_coarse", stride > 1 || flows->wait_slice_ns > 1);
    json_open(json, "critical", '[');
    moment = end;
    for (int64_t step = 0, rank = -1; step < steps && report->summary.by_wait;
         step++, flows_step_back(flows, &moment)) {
        if (step % stride != 0 || moment.rank == rank)
            continue;
        rank = moment.rank;
        json_integers(json, NULL, (const int64_t[]){rank, moment.ns}, 2);
    }
    json_close(json, ']');
}
