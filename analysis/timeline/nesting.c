/*
 * This module events are stored as they end, so a call comes after all that it contains. Read
 * backwards, a stack tells before which event each one begins. One pass finds the beginnings of the
 * few events that reach back past their slab. A second pass finds those within each slab and visits
 * the slab forwards.
 */
#include "analysis/timeline/nesting.h"

struct entry {
    struct event event;
    int64_t end_operation;
    int64_t row;    /* its own */
    int64_t before; /* the row of the first event within it, or its own */
};

typedef ARRAY(struct entry) entries;

struct walk {
    struct events *events;
    const struct thread *thread;
    struct interval interval;
    nesting_visitor *visit;
    void *context;
    int64_t now_ns;
    entries slab;
    entries stack;
    /* These hold the entries whose beginnings have been found. The next to begin comes last. */
    entries far;
    entries near;
};

static bool read_slab(struct walk *walk, int64_t first)
{
    struct events *events = walk->events;
    events->next_event = first;
    walk->slab.count = 0;
    struct event event;
    while ((int64_t)walk->slab.count < events->slab_rows && events_next(events, &event))
        walk->slab.items[walk->slab.count++] = (struct entry){
            .event = event, .end_operation = events->next_operation, .row = events->next_event - 1};
    return !events->trace->failure.text[0];
}

/* Runs of polls from several places overlap, and neither is within the other. */
static bool contains(const struct event *outer, const struct event *inner)
{
    return outer->start_ns <= inner->start_ns && outer->start_ns < inner->end_ns;
}

/* Of the entries that begin within the slab, those from row `kept_from` on go into `found`. */
static bool find_beginnings(struct walk *walk, entries *found, int64_t kept_from)
{
    entries *stack = &walk->stack;
    bool well = ARRAY_RESERVE(*stack, walk->slab.count);
    for (size_t i = walk->slab.count; well && i-- > 0;) {
        const struct entry *entry = &walk->slab.items[i];
        while (well && stack->count &&
               !contains(&stack->items[stack->count - 1].event, &entry->event)) {
            struct entry *later = &stack->items[--stack->count];
            later->before = entry->row + 1;
            well = later->row < kept_from || ARRAY_PUSH(*found, *later);
        }
        stack->items[stack->count++] = *entry;
    }
    return well || trace_out_of_memory(walk->events->trace);
}

static bool find_far_beginnings(struct walk *walk)
{
    const struct thread *thread = walk->thread;
    struct events *events = walk->events;
    int64_t end_operation = thread->first_operation + thread->operations;
    for (int64_t slab = (thread->events - 1) / events->slab_rows; slab >= 0; slab--) {
        int64_t first = thread->first_event + slab * events->slab_rows;
        events->next_operation = 0;
        if (!read_slab(walk, first))
            return false;
        end_operation -= events->next_operation;
        for (size_t i = 0; i < walk->slab.count; i++)
            walk->slab.items[i].end_operation += end_operation;
        if (!find_beginnings(walk, &walk->far, first + events->slab_rows))
            return false;
    }
    while (walk->stack.count) {
        struct entry *entry = &walk->stack.items[--walk->stack.count];
        entry->before = thread->first_event;
        if (!ARRAY_PUSH(walk->far, *entry))
            return trace_out_of_memory(events->trace);
    }
    return true;
}

static void visit(struct walk *walk, const struct entry *entry, bool enters)
{
    const struct event *event = &entry->event;
    if (event->end_ns < walk->interval.from_ns || event->start_ns > walk->interval.to_ns)
        return;
    int64_t at_ns = enters ? event->start_ns : event->end_ns;
    at_ns = MIN(at_ns, walk->interval.to_ns);
    walk->now_ns = MAX(at_ns, walk->now_ns);
    walk->events->next_operation = entry->end_operation;
    walk->visit(walk->context, event, enters, walk->now_ns);
}

static void enter_before(struct walk *walk, entries *list, int64_t row)
{
    while (list->count && list->items[list->count - 1].before == row)
        visit(walk, &list->items[--list->count], true);
}

static bool visit_forwards(struct walk *walk)
{
    struct events *events = walk->events;
    for (events_seek(events, walk->thread); events->next_event < events->end_event;) {
        walk->stack.count = 0;
        if (!read_slab(walk, events->next_event) || !find_beginnings(walk, &walk->near, 0))
            return false;
        int64_t next_operation = events->next_operation;
        FOR_EACH (entry, walk->slab) {
            enter_before(walk, &walk->far, entry->row);
            enter_before(walk, &walk->near, entry->row);
            visit(walk, entry, false);
        }
        events->next_operation = next_operation;
    }
    return !events->trace->failure.text[0];
}

bool nesting_walk(struct events *events, const struct thread *thread, struct interval interval,
                  nesting_visitor *visitor, void *context)
{
    struct walk walk = {.events = events,
                        .thread = thread,
                        .interval = interval,
                        .visit = visitor,
                        .context = context,
                        .now_ns = interval.from_ns};
    size_t slab_rows = (size_t)MIN(thread->events, events->slab_rows);
    events_seek(events, thread);
    bool well = !thread->events ||
                ((ARRAY_RESERVE(walk.slab, slab_rows) || trace_out_of_memory(events->trace)) &&
                 find_far_beginnings(&walk) && visit_forwards(&walk));
    entries *all[] = {&walk.slab, &walk.stack, &walk.far, &walk.near};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        free(all[i]->items);
    return well;
}
