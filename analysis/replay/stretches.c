/*
 * The stretches are a stratified sample. The run is halved until each part is short both in time
 * and in events. A part with few events, as around a long stall, is replayed whole. In any other
 * part, one stretch at no fixed place stands for the part, after a lead-in that only gives its
 * first waits their causes.
 */
#include "analysis/replay/stretches.h"

#include "common/hash.h"

#include <sys/param.h>

enum {
    PARTS_BY_EVENTS = 32,
    PARTS_BY_TIME = 24,
    FEWEST_EVENTS = 16,
    LEAD_IN_DIVISOR = 4,
    MARGIN_DIVISOR = 4096, /* of the run: how far apart two sides of a long wait may end */
};

/* A point is the moment just after one of a thread's events. */
struct point {
    int64_t event;
    int64_t ns;
};

struct division {
    struct trace *trace;
    const struct thread *thread;
    int64_t fewest_events; /* of a part */
    int64_t most_events;   /* of a part */
    int64_t longest_ns;    /* of a part */
    ARRAY(struct point) points;
};

bool stretches_set(stretch_list *stretches, int64_t from_ns, int64_t until_ns, double scale)
{
    stretch_list made = {0};
    if (until_ns <= from_ns)
        return true;
    if ((!stretches->count && !ARRAY_PUSH(*stretches, (struct stretch){INT64_MAX, 1})) ||
        !ARRAY_RESERVE(made, stretches->count + 2) || !made.items)
        return false;
    int64_t start_ns = INT64_MIN;
    FOR_EACH (old, *stretches) {
        if (start_ns < from_ns)
            made.items[made.count++] = (struct stretch){MIN(old->until_ns, from_ns), old->scale};
        if (start_ns < until_ns && until_ns <= old->until_ns)
            made.items[made.count++] = (struct stretch){until_ns, scale};
        if (old->until_ns > until_ns)
            made.items[made.count++] = *old;
        start_ns = old->until_ns;
    }
    free(stretches->items);
    *stretches = made;
    return true;
}

static struct point point_at(const struct division *division, int64_t event)
{
    const struct thread *thread = division->thread;
    int64_t end_ns = events_end_ns(division->trace, thread->rank, thread->first_event + event);
    return (struct point){event, MAX(MIN(end_ns, INT64_MAX / 4), 0) + 1};
}

/* Adds the points after the latest, up to `end`. */
static bool divide(struct division *division, struct point end)
{
    struct point start = division->points.items[division->points.count - 1];
    int64_t events = end.event - start.event;
    if (events <= division->fewest_events ||
        (events <= division->most_events && end.ns - start.ns <= division->longest_ns))
        return ARRAY_PUSH(division->points, end);
    struct point middle = point_at(division, start.event + events / 2);
    middle.ns = MAX(MIN(middle.ns, end.ns), start.ns);
    return divide(division, middle) && divide(division, end);
}

static bool sample_part(stretch_list *stretches, const struct division *division,
                        struct point start, struct point end, int64_t quota)
{
    int64_t lead_in = quota / LEAD_IN_DIVISOR;
    int64_t spare = end.event - start.event - lead_in - quota;
    if (spare <= quota / 2)
        return true;
    int64_t first = start.event + (int64_t)(hash_add(1, (uint64_t)start.event) >> 16) % spare;
    int64_t lead_in_ns = point_at(division, first).ns;
    int64_t from_ns = point_at(division, first + lead_in).ns;
    int64_t until_ns = point_at(division, first + lead_in + quota).ns;
    double scale = (double)MAX(end.ns - start.ns, 0) / (double)MAX(until_ns - from_ns, 1);
    return stretches_set(stretches, start.ns, end.ns, STRETCH_SKIPPED) &&
           stretches_set(stretches, lead_in_ns, from_ns, 0) &&
           stretches_set(stretches, from_ns, until_ns, scale);
}

/* One call may wait through many parts of the busiest thread, and must count exactly once. */
static bool keep_long_waits(stretch_list *stretches, struct division *division, int64_t margin_ns)
{
    bool well = ARRAY_PUSH(division->points, point_at(division, 0)) &&
                divide(division, point_at(division, division->thread->events - 1));
    for (size_t i = 1; i < division->points.count && well; i++) {
        int64_t end_ns = division->points.items[i].ns;
        if (end_ns - division->points.items[i - 1].ns > division->longest_ns)
            well = stretches_set(stretches, end_ns - margin_ns, end_ns + margin_ns, 1);
    }
    return well;
}

void stretches_choose(stretch_list *stretches, struct trace *trace, const struct thread *busiest,
                      int64_t events, double share, const struct thread *most_waiting)
{
    struct division parts = {.trace = trace,
                             .thread = busiest,
                             .fewest_events = FEWEST_EVENTS,
                             .most_events = events / PARTS_BY_EVENTS + 1};
    struct point first = point_at(&parts, 0);
    struct point last = point_at(&parts, events - 1);
    parts.longest_ns = MAX(last.ns - first.ns, 0) / PARTS_BY_TIME + 1;
    bool well = ARRAY_PUSH(parts.points, first) && divide(&parts, last);
    int64_t quota = MAX((int64_t)(share * (double)events) / PARTS_BY_EVENTS, FEWEST_EVENTS);
    for (size_t i = 1; i < parts.points.count && well; i++)
        well =
            sample_part(stretches, &parts, parts.points.items[i - 1], parts.points.items[i], quota);
    struct division waits = {.trace = trace,
                             .thread = most_waiting,
                             .fewest_events = 1,
                             .most_events = INT64_MAX,
                             .longest_ns = parts.longest_ns};
    if (well && most_waiting->events)
        well = keep_long_waits(stretches, &waits, (last.ns - first.ns) / MARGIN_DIVISOR);
    if (!well)
        trace_out_of_memory(trace);
    free(parts.points.items);
    free(waits.points.items);
}
