#include "analysis/replay/strand.h"

void strand_spend(struct strand *strand, int64_t activity, int64_t start_ns, int64_t end_ns,
                  int64_t ns)
{
    if (ns <= 0 || end_ns <= start_ns || !strand->has_started)
        return;
    strand->paths->activities[activity].time_ns += ns;
    strand->chain = chain_extend(strand->chain, activity, ns);
    uint64_t key = activity & 1 ? UINT64_MAX : strand->paths->list.items[activity / 2].identity;
    strand->paths->out_of_memory |= !history_add(
        &strand->history,
        (struct spell){start_ns, end_ns, ns, strand->paths->first_activity + activity, key});
}

static void spend_in(struct strand *strand, int32_t path, int64_t start_ns, int64_t end_ns,
                     int64_t ns)
{
    strand_spend(strand, activity_of(strand->paths->list.items[path].stands_for, false), start_ns,
                 end_ns, ns);
}

/*
 * Functions that began in the gap and are still running have yet to say when they began. They and
 * their caller share the gap as they share such time in the whole run.
 */
static void settle_gap(struct strand *strand, struct gap gap, int32_t next_call)
{
    const struct path *all = strand->paths->list.items;
    int32_t outermost = gap.to;
    for (int32_t other = gap.from; outermost != other;)
        *(outermost > other ? &outermost : &other) =
            all[outermost > other ? outermost : other].parent;
    double total_ns = 0;
    for (int32_t path = gap.to; path >= 0 && path >= outermost; path = all[path].parent)
        total_ns += all[path].unlisted_ns + 1;
    for (int32_t path = gap.to; path >= 0 && path >= outermost; path = all[path].parent)
        spend_in(strand, path, gap.start_ns, gap.end_ns,
                 (int64_t)((double)(gap.end_ns - gap.start_ns) * (all[path].unlisted_ns + 1) /
                           total_ns));
    if (gap.to < 0 && next_call >= 0)
        strand_spend(strand, activity_of(next_call, true), gap.start_ns, gap.end_ns,
                     gap.end_ns - gap.start_ns);
}

/* A stretch too short to have a sample goes where the last one after the same call did. */
static void settle_by_samples(struct strand *strand, int64_t start_ns, int64_t end_ns,
                              int32_t next_call)
{
    struct path *all = strand->paths->list.items;
    int32_t unused = -1,
            *latest = strand->last_call < 0 ? &unused : &all[strand->last_call].sampled_after;
    struct event sample;
    while (events_next_sample(&strand->events, end_ns - *strand->shift_ns, &sample)) {
        int32_t path = strand->first_path + (int32_t)sample.node;
        int64_t taken_ns = sample.end_ns + *strand->shift_ns;
        if (all[path].thread != strand->thread || taken_ns <= start_ns)
            continue;
        spend_in(strand, *latest = path, start_ns, taken_ns, taken_ns - start_ns);
        start_ns = taken_ns;
    }
    if (*latest >= 0)
        spend_in(strand, *latest, start_ns, end_ns, end_ns - start_ns);
    else
        settle_gap(strand, (struct gap){start_ns, end_ns, -1, -1}, next_call);
}

static void note_gap(struct strand *strand, int64_t end_ns, int32_t next)
{
    const struct path *path = &strand->paths->list.items[next];
    if (end_ns <= strand->now_ns)
        return;
    if (strand->by_samples) {
        settle_by_samples(strand, strand->now_ns, end_ns,
                          path->class >= PATH_MPI_WAITING ? next : -1);
    } else {
        if (strand->gap_count == STRAND_GAPS) {
            settle_gap(strand, strand->gaps[0], -1);
            memmove(strand->gaps, strand->gaps + 1,
                    (size_t)--strand->gap_count * sizeof *strand->gaps);
        }
        strand->gaps[strand->gap_count++] =
            (struct gap){strand->now_ns, end_ns, strand->running, path->parent};
    }
    strand->now_ns = end_ns;
}

/* A call that ends takes the gaps that lie within it. */
static void note_code(struct strand *strand, const struct event *event)
{
    int32_t path = (int32_t)event->node;
    note_gap(strand, event->start_ns, path);
    int64_t start_ns = strand->now_ns, ns = event->end_ns > start_ns ? event->end_ns - start_ns : 0;
    while (strand->gap_count && strand->gaps[strand->gap_count - 1].end_ns > event->start_ns) {
        struct gap *gap = &strand->gaps[strand->gap_count - 1];
        start_ns = gap->start_ns > event->start_ns ? gap->start_ns : event->start_ns;
        ns += gap->end_ns - start_ns;
        gap->end_ns = start_ns;
        gap->to = strand->paths->list.items[path].parent;
        strand->gap_count -= gap->end_ns == gap->start_ns;
    }
    spend_in(strand, path, start_ns, event->end_ns, ns);
    strand->now_ns = event->end_ns > strand->now_ns ? event->end_ns : strand->now_ns;
    strand->running = strand->paths->list.items[path].parent;
}

bool strand_advance(struct strand *strand)
{
    int64_t left_mpi_ns = strand->now_ns;
    struct event *event = &strand->call;
    while (events_next(&strand->events, event)) {
        event->node += strand->first_path;
        event->start_ns += *strand->shift_ns;
        event->end_ns += *strand->shift_ns;
        const struct path *path = &strand->paths->list.items[event->node];
        if (path->class == PATH_REGION)
            strand->on_region(strand->context, strand, event);
        if (path->class < PATH_MPI_WAITING) {
            if (!strand->by_samples)
                note_code(strand, event);
            continue;
        }
        /* Runs of polls from several places overlap. */
        event->start_ns = event->start_ns > strand->now_ns ? event->start_ns : strand->now_ns;
        event->end_ns = event->end_ns > event->start_ns ? event->end_ns : event->start_ns;
        note_gap(strand, event->start_ns, (int32_t)event->node);
        for (int i = 0; i < strand->gap_count; i++)
            settle_gap(strand, strand->gaps[i], (int32_t)event->node);
        strand->gap_count = 0;
        strand->running = path->parent;
        strand->last_call = (int32_t)event->node;
        strand->ideal_ns += strand->has_started ? event->start_ns - left_mpi_ns : 0;
        strand->useful_ns += strand->has_started ? event->start_ns - left_mpi_ns : 0;
        return true;
    }
    return false;
}

enum { SCOUTED_OPEN = 1, SCOUTED_ENDED, SCOUTED_CANCELLED, SCOUTED_BITS = 2 };

static void scout_operation(struct strand *strand, const struct operation *operation)
{
    uint64_t request = (uint64_t)operation->request;
    bool wildcard = operation->peer == PEER_ANY || operation->tag == TAG_ANY;
    if (!request)
        return;
    if (operation->kind == OPERATION_POST_RECEIVE || operation->kind == OPERATION_SEND) {
        if (wildcard || strand->scouts_all)
            map_put(&strand->scouted, request, SCOUTED_OPEN);
    } else if (map_get(&strand->scouted, request) == SCOUTED_OPEN) {
        uint64_t envelope =
            (uint64_t)(uint32_t)(operation->peer - PEER_OUTSIDE) << 32 | (uint32_t)operation->tag;
        map_put(&strand->scouted, request,
                envelope << SCOUTED_BITS |
                    (operation->kind == OPERATION_CANCELLED ? SCOUTED_CANCELLED : SCOUTED_ENDED));
    }
}

struct outcome strand_look_ahead(struct strand *strand, int64_t request)
{
    struct events *scout = &strand->scout;
    if (!scout->trace) {
        events_open(scout, strand->events.trace, strand->rank, 1);
        scout->slab_rows = strand->events.slab_rows;
        scout->end_event = strand->events.end_event;
    }
    if (scout->next_event < strand->events.next_event) {
        scout->next_event = strand->events.next_event - 1;
        scout->next_operation = strand->events.next_operation - strand->call.operations;
    }
    struct event event;
    struct operation operation;
    while (map_get(&strand->scouted, (uint64_t)request) <= SCOUTED_OPEN &&
           events_next(scout, &event))
        for (int64_t i = 0; i < event.operations && events_operation(scout, &event, i, &operation);
             i++)
            scout_operation(strand, &operation);
    uint64_t found = map_get(&strand->scouted, (uint64_t)request);
    map_remove(&strand->scouted, (uint64_t)request);
    return (struct outcome){found > SCOUTED_OPEN, (found & SCOUTED_CANCELLED) == SCOUTED_CANCELLED,
                            (int64_t)(found >> (32 + SCOUTED_BITS)) + PEER_OUTSIDE,
                            (int32_t)(found >> SCOUTED_BITS)};
}

void strand_close(struct strand *strand)
{
    events_close(&strand->events);
    events_close(&strand->scout);
    map_free(&strand->scouted);
}
