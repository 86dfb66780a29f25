#include "analysis/phases/nested_loops.h"

#include "analysis/phases/call_lines.h"

#include <math.h>

enum {
    FEWEST_ITERATIONS = 3, /* a call that runs twice in a step makes no inner loop */
    LEVEL_OF_INNER_LOOP = 2,
    LONG_GAP = 2, /* times the median */
    SURELY_SAMPLED_NS = 100000000,
};
#define SHARED_EXTENT 0.6
#define NEARLY_ALL 0.9

static double length_ns(struct interval interval)
{
    return (double)interval.to_ns - (double)interval.from_ns;
}

static int64_t parent_of(const struct nest *nest, const struct recurrence *node)
{
    return nest->timeline->nodes.numbers[NODES_parent][node->node];
}

static int64_t calls_of(const struct nest *nest, const struct recurrence *node)
{
    return nest->timeline->nodes.numbers[NODES_calls][node->node];
}

static struct call_line line_of(const struct nest *nest, const struct recurrence *node)
{
    return call_line_find(nest->lines, nest->timeline, nest->rank, node->node);
}

static bool may_be_inner(struct call_line line)
{
    return line.level >= LEVEL_OF_INNER_LOOP || line.by_library;
}

/*
 * Returns whether one function makes both calls, through the same stretch of time, and the first
 * far more often.
 */
static bool outnumbers(const struct nest *nest, const struct recurrence *frequent,
                       const struct recurrence *rare)
{
    if (!frequent->regular_ns || !rare->regular_ns ||
        parent_of(nest, frequent) != parent_of(nest, rare) ||
        recurrence_count(frequent) < FEWEST_ITERATIONS * recurrence_count(rare))
        return false;
    struct interval a = recurrence_extent(frequent);
    struct interval b = recurrence_extent(rare);
    return length_ns(interval_common(a, b)) > SHARED_EXTENT * fmax(length_ns(a), length_ns(b));
}

/* An outer loop's call comes before all of an inner loop's or after them, so also at one end. */
static bool lies_at_one_end(const struct recurrence *outer, const struct recurrence *inner)
{
    struct interval iterations = recurrence_extent(inner);
    return outer->first_ns <= iterations.from_ns || outer->last_ns >= iterations.to_ns;
}

static bool has_own_caller(const struct nest *nest, const struct recurrence *node)
{
    int64_t parent = parent_of(nest, node);
    return parent >= 0 &&
           own_code_defines(&nest->lines->own, rank_timeline_function(nest->timeline, parent));
}

/* A library keeps an inner loop in a function of its own, so its rare call is taken for an output.
 */
static bool encloses(const struct nest *nest, const struct recurrence *outer,
                     const struct recurrence *inner)
{
    struct call_line outer_line = line_of(nest, outer);
    struct call_line inner_line = line_of(nest, inner);
    if (outer_line.is_conditional)
        return false;
    if (outer_line.is_known && inner_line.is_known)
        return outer_line.level <
               inner_line.level + (inner_line.by_library && !outer_line.by_library);
    if (inner_line.is_known && !may_be_inner(inner_line))
        return false;
    return has_own_caller(nest, outer) && lies_at_one_end(outer, inner);
}

/* Calls in the same block as the marker are the several stages of one step. */
static bool is_occasional(const struct nest *nest, const struct recurrence *marker,
                          const struct recurrence *frequent)
{
    struct call_line rare_line = line_of(nest, marker);
    struct call_line frequent_line = line_of(nest, frequent);
    if (rare_line.is_known && frequent_line.is_known)
        return rare_line.level > frequent_line.level;
    return !lies_at_one_end(marker, frequent) &&
           recurrence_count(frequent) > (FEWEST_ITERATIONS + 1) * recurrence_count(marker);
}

/*
 * Returns the least frequent call of which the marker is only an occasional companion, or else the
 * marker.
 */
static struct recurrence *step_down(const struct nest *nest, struct recurrence *marker)
{
    struct recurrence *found = marker;
    for (size_t i = 0; i < nest->timeline->nodes.count; i++) {
        struct recurrence *other = &nest->by_node[i];
        if (outnumbers(nest, other, marker) && is_occasional(nest, marker, other) &&
            (found == marker || recurrence_count(other) < recurrence_count(found)))
            found = other;
    }
    found->regular_ns = fmax(found->regular_ns, marker->regular_ns);
    return found;
}

/* One long call among short ones holds a loop, and is no step of one. */
static bool has_even_calls(const struct recurrence *node)
{
    FOR_EACH (call, node->calls)
        if (length_ns(*call) > (double)node->busy_ns / 2)
            return false;
    return true;
}

/*
 * Returns a call of the next loop outside the marker's: a caller, or the most frequent call beside
 * it.
 */
static struct recurrence *find_outer_call(const struct nest *nest, const struct recurrence *marker)
{
    for (int64_t above = parent_of(nest, marker); above >= 0;
         above = parent_of(nest, &nest->by_node[above]))
        if (nest->by_node[above].regular_ns && has_even_calls(&nest->by_node[above]))
            return &nest->by_node[above];
    struct recurrence *found = NULL;
    for (size_t i = 0; i < nest->timeline->nodes.count; i++) {
        struct recurrence *other = &nest->by_node[i];
        if (outnumbers(nest, marker, other) &&
            (!found || recurrence_count(other) > recurrence_count(found)) &&
            encloses(nest, other, marker))
            found = other;
    }
    return found;
}

/*
 * A function that is too brief for the timeline still has its count. Nodes are in the order of
 * their first calls, so a node that runs in the marker's loop has no single call between itself and
 * the marker.
 */
static size_t count_of_brief_call(const struct nest *nest, const struct recurrence *marker,
                                  int64_t direction)
{
    for (int64_t i = marker->node + direction; i >= 0 && i < (int64_t)nest->timeline->nodes.count;
         i += direction) {
        const struct recurrence *other = &nest->by_node[i];
        const struct function_profile *function = rank_timeline_function(nest->timeline, i);
        if (parent_of(nest, other) != parent_of(nest, marker) || function->kind != FUNCTION_PYTHON)
            continue;
        int64_t calls = calls_of(nest, other);
        if (calls < FEWEST_STEPS)
            return 0;
        if (other->events < calls &&
            calls <= (int64_t)recurrence_all_calls(marker) / FEWEST_ITERATIONS)
            return (size_t)calls;
    }
    return 0;
}

/* Returns whether the marker's caller makes another call `count` times, or once less. */
static bool is_count_of_neighbour(const struct nest *nest, const struct recurrence *marker,
                                  size_t count)
{
    for (size_t i = 0; i < nest->timeline->nodes.count; i++) {
        const struct recurrence *other = &nest->by_node[i];
        size_t calls = (size_t)calls_of(nest, other);
        if (parent_of(nest, other) == parent_of(nest, marker) && calls <= count &&
            calls + 1 >= count)
            return true;
    }
    return false;
}

/*
 * Returns the length that most runs between long gaps have, or 0. It serves where holes hide the
 * calls' numbers.
 */
static size_t find_usual_run(const struct recurrence *node, int64_t long_ns)
{
    size_t usual = 0;
    size_t lead = 0;
    size_t length = 0;
    for (size_t i = 0; i + 1 < node->calls.count; i++) {
        length++;
        if (recurrence_gap_after(node, i) <= long_ns)
            continue;
        if (!lead)
            usual = length;
        if (length == usual)
            lead += length;
        else
            lead -= MIN(lead, length);
        length = 0;
    }
    return lead ? usual : 0;
}

/* Works as count_equal_runs does, for a node of which holes have taken calls. */
static size_t count_runs_with_holes(const struct recurrence *node, double *gaps_ns)
{
    int64_t long_ns = LONG_GAP * recurrence_median_gap_ns(node);
    size_t length = find_usual_run(node, long_ns);
    if (length < 2 || node->whole_count % length || node->whole_count / length < FEWEST_STEPS)
        return 0;
    size_t parted = 0;
    double parting_ns = 0;
    for (size_t i = length; i + 1 < node->calls.count; i++) {
        int64_t gap_ns = MIN(recurrence_gap_after(node, i), recurrence_gap_after(node, i - length));
        if (gap_ns > long_ns) {
            parted++;
            parting_ns += (double)gap_ns;
        }
    }
    size_t runs = node->whole_count / length;
    *gaps_ns = parting_ns / fmax((double)parted, 1) * (double)runs;
    if (2 * parted * length > node->calls.count)
        return runs;
    return 0;
}

/*
 * Returns the most runs of equally many calls that have long gaps between them, or 0. `gaps_ns`
 * gets the sum of those gaps.
 */
static size_t count_equal_runs(const struct recurrence *node, double *gaps_ns)
{
    if (node->whole_count)
        return count_runs_with_holes(node, gaps_ns);
    size_t calls = node->calls.count;
    int64_t long_ns = LONG_GAP * recurrence_median_gap_ns(node);
    for (size_t length = 2; length <= calls / FEWEST_STEPS; length++) {
        if (calls % length)
            continue;
        size_t runs = calls / length;
        size_t misses = 0;
        size_t most_misses = (size_t)((1 - NEARLY_ALL) * (double)runs);
        *gaps_ns = 0;
        for (size_t last = length - 1; last + 1 < calls && misses <= most_misses; last += length) {
            misses += recurrence_gap_after(node, last) <= long_ns;
            *gaps_ns += (double)recurrence_gap_after(node, last);
        }
        if (misses <= most_misses)
            return runs;
    }
    return 0;
}

/*
 * Returns the length above which gaps form a class of their own that holds most of the long gaps'
 * time, or 0.
 */
static int64_t find_parting_gap_ns(const struct recurrence *node)
{
    enum { OCTAVES = 64 };
    size_t counts[OCTAVES] = {0};
    double sums_ns[OCTAVES] = {0};
    double all_ns = 0;
    int64_t long_ns = MAX(LONG_GAP * recurrence_median_gap_ns(node), 1);
    for (size_t i = 0; i + 1 < node->calls.count; i++) {
        int64_t gap_ns = recurrence_gap_after(node, i);
        if (gap_ns <= long_ns)
            continue;
        int octave = OCTAVES - 1 - __builtin_clzll((uint64_t)gap_ns);
        counts[octave]++;
        sums_ns[octave] += (double)gap_ns;
        all_ns += (double)gap_ns;
    }
    size_t above = 0;
    double above_ns = 0;
    for (int octave = OCTAVES - 2; octave > 0; octave--) {
        above += counts[octave];
        above_ns += sums_ns[octave];
        if (above + 1 >= FEWEST_STEPS && above_ns > NEARLY_ALL * all_ns &&
            (double)counts[octave - 1] <= (1 - NEARLY_ALL) * (double)above) {
            if (above < node->calls.count / FEWEST_ITERATIONS)
                return MAX(INT64_C(1) << octave, long_ns + 1);
            return 0;
        }
    }
    return 0;
}

static void join_between_gaps(struct recurrence *node, int64_t parting_ns)
{
    struct interval *calls = node->calls.items;
    size_t last = 0;
    for (size_t i = 1; i < node->calls.count; i++) {
        if (calls[i].from_ns - calls[last].to_ns >= parting_ns)
            calls[++last] = calls[i];
        else
            calls[last].to_ns = calls[i].to_ns;
    }
    node->calls.count = last + 1;
}

/* The outer loop makes no call that is on the timeline, so only a count or the gaps can show it. */
static bool join_iterations(const struct nest *nest, struct recurrence *marker,
                            struct call_line line)
{
    if (!may_be_inner(line))
        return false;
    bool was_left = call_line_was_left(nest->lines, nest->timeline, nest->rank, marker->node,
                                       line.level, recurrence_extent(marker));
    size_t steps = 0;
    if (line.by_library) {
        steps = count_of_brief_call(nest, marker, -1);
        if (!steps)
            steps = count_of_brief_call(nest, marker, 1);
    }
    double gaps_ns = 0;
    size_t runs = steps ? 0 : count_equal_runs(marker, &gaps_ns);
    /* Without a sample outside the block, gaps that samples must have met are an output's. */
    if (runs && (was_left || ((line.by_library || gaps_ns < SURELY_SAMPLED_NS) &&
                              !is_count_of_neighbour(nest, marker, runs))))
        steps = runs;
    /* Holes would pass for gaps that part the steps. */
    bool may_part = !steps && was_left && !marker->whole_count;
    int64_t parting_ns = 0;
    if (may_part)
        parting_ns = find_parting_gap_ns(marker);
    if (steps)
        recurrence_join_evenly(marker, steps);
    else if (parting_ns)
        join_between_gaps(marker, parting_ns);
    return steps || parting_ns;
}

/* Several lines of a step may call one function, as a scheme's stages do. Branches take turns. */
static bool join_stages(const struct nest *nest, struct recurrence *marker, struct call_line line)
{
    if (line.lines < 2 || recurrence_all_calls(marker) % line.lines)
        return false;
    size_t steps = recurrence_all_calls(marker) / line.lines;
    if (steps < FEWEST_STEPS ||
        (line.level >= LEVEL_OF_INNER_LOOP && !is_count_of_neighbour(nest, marker, steps)))
        return false;
    recurrence_join_evenly(marker, steps);
    return true;
}

static void note_inner_loops(struct nest *nest, const struct recurrence *marker)
{
    for (size_t i = 0; i < nest->timeline->nodes.count; i++) {
        const struct recurrence *other = &nest->by_node[i];
        if (outnumbers(nest, other, marker) && encloses(nest, marker, other))
            nest->inner = recurrence_extent(other);
    }
}

struct recurrence *nested_loops_find_step(struct nest *nest, struct recurrence *marker)
{
    marker = step_down(nest, marker);
    for (struct recurrence *outer; (outer = find_outer_call(nest, marker)); marker = outer)
        outer->regular_ns = fmax(outer->regular_ns, marker->regular_ns);
    double regular_ns = marker->regular_ns;
    struct call_line line = line_of(nest, marker);
    if (join_iterations(nest, marker, line) || join_stages(nest, marker, line)) {
        recurrence_measure(marker);
        if (marker->regular_ns)
            marker->regular_ns = fmax(marker->regular_ns, regular_ns);
    }
    note_inner_loops(nest, marker);
    return marker->regular_ns ? marker : NULL;
}
