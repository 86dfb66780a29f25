#include "analysis/replay/collectives.h"

#include "analysis/replay/free_list.h"
#include "analysis/timeline/sorted_keys.h"

#include <sys/param.h>

static _Thread_local struct free_list free_collectives;

struct communicator_update {
    uint64_t id;
    int64_t members;
    int64_t recorded;
};

/* An update is what one process tells the others about a collective. */
struct update {
    uint64_t comm;
    int64_t number;
    int64_t entered;
    int64_t ideal_ns;
    enum entry_kind entry;
    int32_t has_gaps;
    struct scenario_times changed;
};

static struct communicator *communicator_at(const struct collectives *collectives, uint64_t id)
{
    return (struct communicator *)(uintptr_t)map_get(&collectives->communicators, id);
}

/* The recorded members may outnumber `size`, which for an intercommunicator is one side's. */
static void add_members(struct communicator *comm, int64_t size, int64_t recorded)
{
    comm->recorded += recorded;
    comm->members = MAX(comm->members, MAX(size, comm->recorded));
    comm->absent = comm->members - comm->recorded;
}

struct communicator *collectives_join(struct collectives *collectives, uint64_t id, int64_t size)
{
    struct communicator *comm = map_find_or_make(&collectives->communicators, id, sizeof *comm);
    if (!comm) {
        collectives->out_of_memory = true;
        return NULL;
    }
    comm->id = id;
    add_members(comm, size, 1);
    return comm;
}

void collectives_share_communicators(struct collectives *collectives)
{
    struct mailbox *mailbox = collectives->mailbox;
    for (size_t i = 0; i < collectives->communicators.capacity; i++) {
        const struct communicator *comm =
            (void *)(uintptr_t)collectives->communicators.entries[i].value;
        if (comm)
            MAILBOX_SEND(mailbox, TO_ALL_OTHERS, PACKET_COMMUNICATOR,
                         ((struct communicator_update){comm->id, comm->members, comm->recorded}));
    }
    mailbox_deliver(mailbox);
    for (const struct packet *packet; (packet = mailbox_read(mailbox));) {
        const struct communicator_update *update = packet_contents(packet);
        struct communicator *comm = communicator_at(collectives, update->id);
        if (!comm)
            continue;
        add_members(comm, update->members, update->recorded);
        comm->counted_elsewhere |= packet->from < mailbox->group->rank;
        collectives->out_of_memory |= !ARRAY_PUSH(comm->other_processes, packet->from);
    }
}

static void send_update(struct collectives *collectives, const struct communicator *comm,
                        enum packet_kind kind, struct update update, const struct arrival *arrival)
{
    size_t other_processes = comm->other_processes.count;
    bool to_all =
        other_processes && other_processes + 1 == (size_t)collectives->mailbox->group->size;
    if (to_all) {
        mailbox_send(collectives->mailbox, TO_ALL_OTHERS, kind, &update, sizeof update, arrival);
        return;
    }
    FOR_EACH (process, comm->other_processes)
        mailbox_send(collectives->mailbox, *process, kind, &update, sizeof update, arrival);
}

static struct collective *open_at(struct collectives *collectives, struct communicator *comm,
                                  int64_t number)
{
    struct collective *collective = (void *)(uintptr_t)map_get(&comm->open, (uint64_t)number);
    if (collective)
        return collective;
    collective = free_list_take(&free_collectives, sizeof *collective);
    if (!collective || !map_put(&comm->open, (uint64_t)number, (uintptr_t)collective)) {
        free(collective);
        collectives->out_of_memory = true;
        return NULL;
    }
    collectives->open++;
    memset(collective, 0, offsetof(struct collective, changed));
    collective->comm = comm;
    collective->number = number;
    collective->entered = comm->absent;
    collective->has_gaps = comm->absent > 0;
    scenario_times_set_never(&collective->changed);
    arrival_clear(&collective->root);
    arrival_clear(&collective->latest);
    return collective;
}

static void end(struct collectives *collectives, struct collective *collective)
{
    const struct communicator *comm = collective->comm;
    bool whole = !collective->has_gaps && collective->entered >= comm->members;
    collectives->counts->collectives += whole && !comm->counted_elsewhere;
    collectives->counts->unmatched_collectives +=
        !whole && collective->latest.history && !comm->counted_elsewhere;
    collectives->open--;
    arrival_release(&collective->root);
    arrival_release(&collective->latest);
    for (size_t i = 0; i < collective->all.count; i++)
        arrival_release(&collective->all.items[i]);
    free(collective->all.items);
    free_list_give(&free_collectives, collective);
}

/*
 * Call this after any change to a collective. It wakes the ranks that wait in the collective, and
 * ends it once nobody needs it.
 */
static void settle(struct collectives *collectives, struct collective *collective)
{
    bool is_complete = collective->entered >= collective->comm->members;
    if (is_complete || collective->has_gaps)
        schedule_wake(collectives->schedule, &collective->wait_queue);
    if (!is_complete || collective->inside || collective->unsent)
        return;
    map_remove(&collective->comm->open, (uint64_t)collective->number);
    end(collectives, collective);
}

static void add_arrival(struct collectives *collectives, struct collective *collective,
                        const struct arrival *arrival, enum entry_kind entry)
{
    if (!arrival->history)
        return;
    if (entry == ENTRY_ROOT && !collective->root.history) {
        collective->root = *arrival;
        arrival_keep(arrival);
    }
    if (entry == ENTRY_LISTED && ARRAY_PUSH(collective->all, *arrival))
        arrival_keep(arrival);
    else if (entry == ENTRY_LISTED)
        collectives->out_of_memory = true;
    collective->ideal_ns = MAX(collective->ideal_ns, arrival->ideal_ns);
    scenario_times_take_later(&collective->changed, &arrival->changed);
    arrival_replace_if(arrival_is_later(arrival, &collective->latest), &collective->latest,
                       arrival);
}

static void count_own_entry(struct collectives *collectives, struct collective *collective)
{
    collective->entered++;
    if (collective->comm->other_processes.count) {
        if (!collective->unsent)
            collectives->out_of_memory |= !ARRAY_PUSH(collectives->unsent, collective);
        collective->unsent++;
    }
    settle(collectives, collective);
}

struct collective *collectives_enter(struct collectives *collectives, struct communicator *comm,
                                     int64_t number, const struct arrival *arrival,
                                     enum entry_kind entry)
{
    struct collective *collective = open_at(collectives, comm, number);
    if (!collective) {
        arrival_release(arrival);
        return NULL;
    }
    if (entry != ENTRY_PLAIN)
        send_update(collectives, comm, PACKET_ENTRIES,
                    (struct update){.comm = comm->id, .number = number, .entry = entry}, arrival);
    collective->latest_is_unsent |= arrival_is_later(arrival, &collective->latest);
    add_arrival(collectives, collective, arrival, entry);
    collective->inside++;
    count_own_entry(collectives, collective);
    return collective;
}

void collectives_leave(struct collectives *collectives, struct collective *collective)
{
    collective->inside--;
    settle(collectives, collective);
}

void collectives_skip(struct collectives *collectives, struct communicator *comm, int64_t number)
{
    struct collective *collective = open_at(collectives, comm, number);
    if (!collective)
        return;
    collective->has_gaps = true;
    count_own_entry(collectives, collective);
}

static void note_absence(struct collectives *collectives, struct communicator *comm, int64_t number)
{
    comm->absent++;
    for (struct collective *collective;
         (collective = (void *)(uintptr_t)map_get(&comm->open, (uint64_t)number++));) {
        collective->entered++;
        collective->has_gaps = true;
        settle(collectives, collective);
    }
}

void collectives_quit(struct collectives *collectives, struct communicator *comm, int64_t number)
{
    collectives_flush(collectives);
    send_update(collectives, comm, PACKET_ABSENCE,
                (struct update){.comm = comm->id, .number = number}, NULL);
    note_absence(collectives, comm, number);
}

static int earliest_first(const void *left, const void *right)
{
    return arrival_is_later(left, right) - arrival_is_later(right, left);
}

const struct arrival *collective_last_before(struct collective *collective, int64_t ns)
{
    struct arrival *all = collective->all.items;
    size_t count = collective->all.count;
    size_t from = MAX(collective->in_order, 1);
    for (size_t i = from; i < count; i++) {
        if (arrival_is_later(&all[i - 1], &all[i])) {
            qsort(all, count, sizeof *all, earliest_first);
            from = 1;
            break;
        }
    }
    for (size_t i = from; i < count; i++) {
        all[i].ideal_ns = MAX(all[i].ideal_ns, all[i - 1].ideal_ns);
        scenario_times_take_later(&all[i].changed, &all[i - 1].changed);
    }
    collective->in_order = count;
    size_t earlier = sorted_count_below(SORTED_KEYS(all, count, ns), ns);
    return earlier ? &all[earlier - 1] : NULL;
}

void collectives_flush(struct collectives *collectives)
{
    for (size_t i = 0; i < collectives->unsent.count; i++) {
        struct collective *collective = collectives->unsent.items[i];
        struct update update = {.comm = collective->comm->id,
                                .number = collective->number,
                                .entered = collective->unsent,
                                .ideal_ns = collective->ideal_ns,
                                .entry = ENTRY_PLAIN,
                                .has_gaps = collective->has_gaps,
                                .changed = collective->changed};
        send_update(collectives, collective->comm, PACKET_ENTRIES, update,
                    collective->latest_is_unsent ? &collective->latest : NULL);
        collective->unsent = 0;
        collective->latest_is_unsent = false;
        settle(collectives, collective);
    }
    collectives->unsent.count = 0;
}

void collectives_receive(struct collectives *collectives, const struct packet *packet)
{
    const struct update *update = packet_contents(packet);
    struct communicator *comm = communicator_at(collectives, update->comm);
    if (comm && packet->kind == PACKET_ABSENCE)
        note_absence(collectives, comm, update->number);
    struct collective *collective = NULL;
    if (comm && packet->kind == PACKET_ENTRIES)
        collective = open_at(collectives, comm, update->number);
    if (!collective)
        return;
    struct arrival arrival = mailbox_arrival(collectives->mailbox, packet, sizeof *update);
    add_arrival(collectives, collective, &arrival, update->entry);
    collective->entered += update->entered;
    collective->has_gaps |= update->has_gaps;
    collective->ideal_ns = MAX(collective->ideal_ns, update->ideal_ns);
    if (update->entry == ENTRY_PLAIN)
        scenario_times_take_later(&collective->changed, &update->changed);
    settle(collectives, collective);
}

void collectives_finish(struct collectives *collectives)
{
    for (size_t i = 0; i < collectives->communicators.capacity; i++) {
        struct communicator *comm = (void *)(uintptr_t)collectives->communicators.entries[i].value;
        if (!comm)
            continue;
        for (size_t c = 0; c < comm->open.capacity; c++)
            if (comm->open.entries[c].value)
                end(collectives, (void *)(uintptr_t)comm->open.entries[c].value);
        map_free(&comm->open);
        free(comm->other_processes.items);
        free(comm);
    }
    map_free(&collectives->communicators);
    free(collectives->unsent.items);
    free_list_empty(&free_collectives);
}
