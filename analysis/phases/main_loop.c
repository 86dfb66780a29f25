#include "analysis/phases/main_loop.h"

#include "analysis/phases/nested_loops.h"
#include "analysis/phases/start_up.h"
#include "analysis/timeline/optimizer_steps.h"

#include <math.h>
#include <sys/param.h>

enum { MOST_CANDIDATES = 64, PAIRED_GAPS = 3 };
#define NEARLY_AS_LONG 0.75 /* of the longest recurrence */
#define SMALLEST_SHARE 0.25 /* a share of the time outside imports */
/* A node can mark steps if this share of its calls is on the timeline. */
#define RECORDED_SHARE 0.9
/* A smaller share suffices where it is estimated from the times between the holes. */
#define SAMPLED_SHARE 0.6

struct search {
    struct rank_timeline *timeline;
    const struct thread *thread;
    struct recurrence *by_node;
    ARRAY(struct recurrence *) candidates;
    struct nest nest;
    const interval_set *holes;
    double *sampled_events; /* by node: its events outside the holes */
    double work_ns;         /* the rank's time outside imports, MPI_Init and MPI_Finalize */
};

static bool read_events(struct search *search)
{
    struct events *events = &search->timeline->events;
    struct event event;
    events_seek(events, search->thread);
    while (events_next(events, &event)) {
        struct recurrence *node = &search->by_node[event.node];
        if (!event.calls)
            continue;
        if (node->is_candidate &&
            !ARRAY_PUSH(node->calls, (struct interval){event.start_ns, event.end_ns}))
            return trace_out_of_memory(events->trace);
        if (search->candidates.count)
            continue;
        search->sampled_events[event.node] += !interval_set_holds(search->holes, event.end_ns);
        if (!node->events)
            node->first_ns = event.start_ns;
        node->events++;
        node->last_ns = event.end_ns;
        node->busy_ns += event.end_ns - event.start_ns;
    }
    return !events->trace->failure.text[0];
}

static int outermost_first(const void *left, const void *right)
{
    const struct recurrence *a = *(struct recurrence *const *)left;
    const struct recurrence *b = *(struct recurrence *const *)right;
    return ORDER(a->depth, b->depth) ?: ORDER(b->busy_ns, a->busy_ns) ?: ORDER(a->node, b->node);
}

static bool collects_garbage(const struct function_profile *function)
{
    return strcmp(function->name, "<garbage collection>") == 0;
}

static bool is_of_event_loop(const struct function_profile *function)
{
    if (!python_path_is_stdlib(function->file))
        return false;
    const char *module = python_path_module_part(function->file);
    return text_starts_with(module, "asyncio/") || strcmp(module, "selectors.py") == 0;
}

/* How often an event loop turns, or a task wakes, says nothing of the program's steps. */
static void mark_resumed(struct search *search)
{
    const struct rank_timeline *timeline = search->timeline;
    for (int64_t i = (int64_t)timeline->nodes.count; i-- > 0;) {
        int64_t parent = timeline->nodes.numbers[NODES_parent][i];
        struct recurrence *node = &search->by_node[i];
        const struct function_profile *function = rank_timeline_function(timeline, i);
        node->is_resumed |= is_of_event_loop(function);
        if (parent < 0)
            continue;
        const struct function_profile *caller = rank_timeline_function(timeline, parent);
        node->is_resumed |= is_of_event_loop(caller);
        /* A function that starts an event loop of its own is called, and not resumed. */
        bool runs_loop = strstr(function->name, "run") && is_of_event_loop(function);
        bool only_selects = text_ends_with(function->file, "/selectors.py");
        search->by_node[parent].is_resumed |=
            node->is_resumed && !runs_loop && !only_selects &&
            timeline->nodes.numbers[NODES_calls][i] >= FEWEST_STEPS;
    }
}

/*
 * Returns whether nearly all the node's calls are long enough for the timeline, if it had no holes.
 */
static bool is_listed(const struct search *search, const struct recurrence *node)
{
    int64_t *const *column = search->timeline->nodes.numbers;
    double calls = (double)column[NODES_calls][node->node];
    if ((double)node->events >= RECORDED_SHARE * calls)
        return true;
    struct interval extent = {node->first_ns, node->last_ns};
    double holes_ns = (double)interval_set_overlap_ns(search->holes, extent);
    double kept_share = 1 - holes_ns / fmax((double)(extent.to_ns - extent.from_ns), 1);
    bool is_intercepted =
        rank_timeline_function(search->timeline, node->node)->traits & TRAIT_INTERCEPTED;
    return holes_ns > 0 && (is_intercepted || search->sampled_events[node->node] >=
                                                  SAMPLED_SHARE * kept_share * calls);
}

/* The totals tell how many calls the holes have taken. */
static void count_with_holes(const struct search *search, struct recurrence *node)
{
    int64_t calls = search->timeline->nodes.numbers[NODES_calls][node->node];
    if (calls <= node->events ||
        !interval_set_overlap_ns(search->holes, (struct interval){node->first_ns, node->last_ns}))
        return;
    node->whole_count = (size_t)calls;
    node->holes = search->holes;
}

static bool may_mark_steps(const struct search *search, const struct recurrence *node,
                           const struct function_profile *function)
{
    int64_t flags = search->timeline->nodes.numbers[NODES_flags][node->node];
    if (node->events < FEWEST_STEPS || node->imported || node->is_resumed || (flags & NODE_FOLDED))
        return false;
    if (function_loads_modules(function) || (function->traits & TRAIT_POLLS) ||
        collects_garbage(function))
        return false;
    if (!is_listed(search, node))
        return false;
    double extent_ns = (double)(node->last_ns - node->first_ns);
    return function_steps_optimizer(function) || extent_ns >= SMALLEST_SHARE / 2 * search->work_ns;
}

static bool choose_candidates(struct search *search)
{
    const struct rank_timeline *timeline = search->timeline;
    int64_t *const *column = timeline->nodes.numbers;
    mark_resumed(search);
    bool all_imported =
        start_up_is_whole_run(timeline->profile, &timeline->nodes, search->thread->number);
    for (size_t i = 0; i < timeline->nodes.count; i++) {
        const struct function_profile *function = rank_timeline_function(timeline, (int64_t)i);
        struct recurrence *node = &search->by_node[i];
        const struct recurrence *parent = NULL;
        if (column[NODES_parent][i] >= 0)
            parent = &search->by_node[column[NODES_parent][i]];
        bool within_import = parent && parent->imported;
        node->node = (int64_t)i;
        node->depth = parent ? parent->depth + 1 : 0;
        node->imported = within_import || (function->is_import && !all_imported);
        if (!within_import &&
            (node->imported || (function->traits & (TRAIT_STARTS_JOB | TRAIT_ENDS_JOB))))
            search->work_ns -= (double)node->busy_ns;
    }
    for (size_t i = 0; i < timeline->nodes.count; i++) {
        const struct function_profile *function = rank_timeline_function(timeline, (int64_t)i);
        struct recurrence *node = &search->by_node[i];
        if (may_mark_steps(search, node, function) && !ARRAY_PUSH(search->candidates, node))
            return trace_out_of_memory(timeline->profile->trace);
    }
    SORT(search->candidates, outermost_first);
    /* An optimizer keeps its place, however deep it lies. */
    const struct function_profile *optimizer = optimizer_steps_marker(timeline->profile);
    for (size_t i = search->candidates.count; i-- > MOST_CANDIDATES;)
        if (rank_timeline_function(timeline, search->candidates.items[i]->node) == optimizer)
            search->candidates.items[MOST_CANDIDATES - 1] = search->candidates.items[i];
    if (search->candidates.count > MOST_CANDIDATES)
        search->candidates.count = MOST_CANDIDATES;
    FOR_EACH (candidate, search->candidates) {
        (*candidate)->is_candidate = true;
        count_with_holes(search, *candidate);
    }
    return true;
}

/* A lowercase call of mpi4py makes the same MPI call twice, for the size and for the data. */
static void join_pairs(struct recurrence *node)
{
    size_t pairs = node->calls.count / 2;
    size_t close = 0;
    /* After a hole, a pair may begin at any call. */
    size_t stride = node->whole_count ? 1 : 2;
    for (size_t i = 0; i + 2 < 2 * pairs; i += stride)
        close += recurrence_gap_after(node, i) < recurrence_gap_after(node, i + 1) / PAIRED_GAPS;
    if (recurrence_all_calls(node) % 2 || (double)close < RECORDED_SHARE * (double)(pairs - 1))
        return;
    recurrence_join_evenly(node, recurrence_all_calls(node) / 2);
}

/* Returns whether a call that runs in none of the marker's later steps lies within the gap. */
static bool holds_single_call(const struct search *search, const struct recurrence *marker,
                              struct interval gap)
{
    for (size_t i = 0; i < search->timeline->nodes.count; i++) {
        const struct recurrence *node = &search->by_node[i];
        if (node->events && node->depth <= marker->depth &&
            !(search->timeline->nodes.numbers[NODES_flags][i] & NODE_FOLDED) &&
            gap.from_ns <= node->first_ns && node->last_ns <= gap.to_ns &&
            !collects_garbage(rank_timeline_function(search->timeline, (int64_t)i)))
            return true;
    }
    return false;
}

/* Returns whether another call of each step joins in only after the marker's call `last`. */
static bool gains_company(const struct search *search, const struct recurrence *marker, size_t last)
{
    FOR_EACH (candidate, search->candidates) {
        const struct recurrence *other = *candidate;
        if (other->depth == marker->depth &&
            recurrence_all_calls(other) == recurrence_count(marker) + marker->first - last - 1 &&
            other->first_ns >= marker->calls.items[last].to_ns &&
            other->first_ns < marker->calls.items[last + 2].from_ns)
            return true;
    }
    return false;
}

/*
 * The set-up may make the marking call too, to warm up or to find a first state. Those calls end at
 * a gap of which two things are true: it comes late or is long, it holds other set-up, or the
 * loop's other calls begin there. A long gap alone may be a stall, and a call may just skip the
 * first steps.
 */
static void leave_out_set_up(const struct search *search, struct recurrence *marker)
{
    enum { MOST_SET_UP_CALLS = 256 };
    double limit_ns = recurrence_usual_gap_limit_ns(marker);
    const struct interval *calls = marker->calls.items;
    size_t end = marker->first + MIN(recurrence_count(marker) / 2, MOST_SET_UP_CALLS);
    for (size_t last = marker->first; last < end && last + FEWEST_STEPS < marker->end; last++) {
        if (recurrence_hidden_after(marker, last))
            return;
        struct interval gap = {calls[last].to_ns, calls[last + 1].from_ns};
        double period_ns = (double)(gap.to_ns - calls[last].from_ns);
        double before_ns = (double)(calls[last].from_ns - calls[marker->first].from_ns);
        bool is_long = (double)(gap.to_ns - gap.from_ns) > limit_ns;
        bool has_company = gains_company(search, marker, last);
        bool stands_apart = has_company || period_ns > fmax(limit_ns, before_ns);
        if ((is_long && has_company) || (stands_apart && holds_single_call(search, marker, gap)))
            marker->first = last + 1;
    }
}

/* Every step of an optimizer counts, however long the pauses between epochs are. */
static struct recurrence *choose_optimizer(const struct search *search, double longest_ns)
{
    const struct function_profile *marker = optimizer_steps_marker(search->timeline->profile);
    FOR_EACH (candidate, search->candidates) {
        struct recurrence *node = *candidate;
        if (rank_timeline_function(search->timeline, node->node) != marker ||
            (double)(node->last_ns - node->first_ns) <= NEARLY_AS_LONG * longest_ns)
            continue;
        int64_t steps = optimizer_steps_count(search->timeline, search->thread, marker);
        size_t group = optimizer_steps_group(recurrence_all_calls(node), steps);
        if (recurrence_all_calls(node) / group < FEWEST_STEPS) {
            node->regular_ns = 0;
            continue;
        }
        recurrence_join_evenly(node, recurrence_all_calls(node) / group);
        node->first = 0;
        node->end = node->calls.count;
        node->regular_ns = fmax(node->regular_ns, (double)(node->last_ns - node->first_ns));
        return node;
    }
    return NULL;
}

static bool is_kernel(const struct search *search, const struct recurrence *node)
{
    return rank_timeline_function(search->timeline, node->node)->kind == FUNCTION_KERNEL;
}

/*
 * Chooses the outermost of the calls that recur for longest. Some of those run twice a step, or
 * every tenth step, so the marker is a call whose count most others share. An optimizer's step
 * needs no such vote.
 */
static struct recurrence *choose_marker(struct search *search)
{
    struct recurrence *marker = NULL;
    double longest_ns = 0;
    int most_votes = 0;
    FOR_EACH (candidate, search->candidates) {
        if (function_communicates(rank_timeline_function(search->timeline, (*candidate)->node)))
            join_pairs(*candidate);
        recurrence_measure(*candidate);
        longest_ns = fmax(longest_ns, (*candidate)->regular_ns);
    }
    struct recurrence *optimizer = choose_optimizer(search, longest_ns);
    if (optimizer)
        return optimizer;
    FOR_EACH (candidate, search->candidates) {
        struct recurrence *node = *candidate;
        if (node->regular_ns <= NEARLY_AS_LONG * longest_ns ||
            (marker && node->depth > marker->depth))
            continue;
        int votes = 0;
        FOR_EACH (other, search->candidates)
            votes += (*other)->depth == node->depth &&
                     recurrence_count(*other) == recurrence_count(node);
        /* A call of BLAS has no line, so another call with as many votes tells more. */
        bool tells_more = marker && votes == most_votes && is_kernel(search, marker) &&
                          recurrence_count(node) == recurrence_count(marker);
        if (votes > most_votes || tells_more) {
            marker = node;
            most_votes = votes;
        }
    }
    if (marker)
        marker = nested_loops_find_step(&search->nest, marker);
    if (marker)
        leave_out_set_up(search, marker);
    return marker;
}

/* The marking call lies somewhere within a step, so the loop begins before it and ends after it. */
static struct interval whole_steps(const struct search *search, const struct recurrence *marker)
{
    const struct rank_timeline *timeline = search->timeline;
    int64_t *const *facts = timeline->profile->rank_rows.numbers;
    int64_t rank = search->thread->rank;
    struct interval marked = {marker->calls.items[marker->first].from_ns,
                              marker->calls.items[marker->end - 1].to_ns};
    struct interval loop = marked;
    struct interval room = {facts[RANKS_start_ns][rank], facts[RANKS_end_ns][rank]};
    /* A first call that belongs to the set-up has more than a step's other work after it. */
    int64_t first_gap_ns = MIN(recurrence_gap_after(marker, marker->first),
                               recurrence_gap_after(marker, marker->first + 1));
    int64_t last_gap_ns = recurrence_gap_after(marker, marker->end - 2);
    int64_t reach_ns = 2 * (marked.to_ns - marked.from_ns) / (int64_t)recurrence_count(marker);
    /* A gap that spans a hole says nothing of a step. */
    if (marker->whole_count) {
        first_gap_ns = MIN(first_gap_ns, reach_ns / 2);
        last_gap_ns = MIN(last_gap_ns, reach_ns / 2);
    }
    /* The marker's calls that were left out stay out. */
    if (marker->first)
        room.from_ns = marker->calls.items[marker->first - 1].to_ns;
    if (marker->end < marker->calls.count)
        room.to_ns = marker->calls.items[marker->end].from_ns;
    struct interval bounds = room;
    /* A step's inner loop may take much longer than usual, most of all in the first step. */
    struct interval inner = search->nest.inner;
    if (inner.from_ns < inner.to_ns && !marker->first)
        loop.from_ns = MIN(loop.from_ns, inner.from_ns);
    if (inner.from_ns < inner.to_ns && marker->end == marker->calls.count)
        loop.to_ns = MAX(loop.to_ns, inner.to_ns);
    for (const struct recurrence *node = search->by_node;
         node < search->by_node + timeline->nodes.count; node++) {
        if (!node->events)
            continue;
        bool within = node->last_ns > marked.from_ns && node->first_ns < marked.to_ns;
        if (within && node->events > 1) {
            if (node->first_ns < loop.from_ns && marked.from_ns - node->first_ns < reach_ns &&
                node->first_ns >= bounds.from_ns)
                loop.from_ns = node->first_ns;
            if (node->last_ns > loop.to_ns &&
                node->last_ns - marked.to_ns < reach_ns + last_gap_ns &&
                node->last_ns <= bounds.to_ns)
                loop.to_ns = node->last_ns;
            continue;
        }
        /* The loop stays within its callers, and clear of what runs before and after it. */
        int64_t from_ns = within ? node->first_ns : node->last_ns;
        int64_t to_ns = within ? node->last_ns : node->first_ns;
        if (from_ns <= marked.from_ns)
            room.from_ns = MAX(room.from_ns, from_ns);
        if (to_ns >= marked.to_ns)
            room.to_ns = MIN(room.to_ns, to_ns);
    }
    /* What is still missing of one step is code that makes no calls. */
    int64_t from_ns = marked.from_ns - first_gap_ns + (loop.to_ns - marked.to_ns);
    from_ns = MAX(from_ns, room.from_ns);
    loop.from_ns = MIN(from_ns, loop.from_ns);
    int64_t to_ns = marked.to_ns + first_gap_ns - (marked.from_ns - loop.from_ns);
    to_ns = MIN(to_ns, room.to_ns);
    loop.to_ns = MAX(to_ns, loop.to_ns);
    return loop;
}

static bool describe(struct main_loop *loop, const struct search *search,
                     const struct recurrence *marker)
{
    const struct rank_timeline *timeline = search->timeline;
    struct interval interval = whole_steps(search, marker);
    int64_t span_end_ns =
        timeline->profile->rank_rows.numbers[RANKS_span_end_ns][search->thread->rank];
    bool trains = function_steps_optimizer(rank_timeline_function(timeline, marker->node));
    /* A loop that is followed by something longer only prepares for what follows. */
    if (!trains && (marker->regular_ns < SMALLEST_SHARE * search->work_ns ||
                    span_end_ns - interval.to_ns > interval.to_ns - interval.from_ns))
        return true;
    for (size_t i = marker->first; i < marker->end; i++)
        if (!ARRAY_PUSH(loop->starts, marker->calls.items[i].from_ns))
            return trace_out_of_memory(timeline->profile->trace);
    loop->interval = interval;
    loop->node = marker->node;
    if (marker->whole_count) {
        loop->steps = (int64_t)recurrence_count(marker);
        return true;
    }
    /* The calls that the timeline lacks make steps as the others do. */
    int64_t unlisted = timeline->nodes.numbers[NODES_calls][marker->node] - marker->events;
    loop->steps = (int64_t)loop->starts.count +
                  llround((double)unlisted * (double)marker->calls.count / (double)marker->events);
    return true;
}

bool main_loop_find(struct main_loop *loop, struct rank_timeline *timeline,
                    const struct thread *main_thread)
{
    int64_t *const *facts = timeline->profile->rank_rows.numbers;
    int64_t rank = main_thread->rank;
    struct search search = {.timeline = timeline,
                            .thread = main_thread,
                            .by_node = calloc(timeline->nodes.count + 1, sizeof *search.by_node),
                            .work_ns =
                                (double)(facts[RANKS_end_ns][rank] - facts[RANKS_start_ns][rank])};
    *loop = (struct main_loop){0};
    search.holes = &loop->holes;
    search.sampled_events = calloc(timeline->nodes.count + 1, sizeof *search.sampled_events);
    if (!search.by_node || !search.sampled_events) {
        free(search.by_node);
        free(search.sampled_events);
        return trace_out_of_memory(timeline->profile->trace);
    }
    struct user_lines lines;
    user_lines_open(&lines, timeline->profile);
    search.nest = (struct nest){
        .timeline = timeline, .lines = &lines, .rank = rank, .by_node = search.by_node};
    bool well = holes_read(&loop->holes, timeline->profile->trace, main_thread) &&
                read_events(&search) && choose_candidates(&search);
    if (well && search.candidates.count)
        well = read_events(&search);
    const struct recurrence *marker = NULL;
    if (well)
        marker = choose_marker(&search);
    well = well && (!marker || describe(loop, &search, marker));
    FOR_EACH (candidate, search.candidates)
        free((*candidate)->calls.items);
    free(search.candidates.items);
    free(search.by_node);
    free(search.sampled_events);
    user_lines_close(&lines);
    return well && !timeline->profile->trace->failure.text[0];
}
