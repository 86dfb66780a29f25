#include "analysis/replay/mailbox.h"

enum { EXPORTED_SEGMENT = 1, STILL_USED, FEWEST_SWEPT = 2048 };

/*
 * Returns where to put the contents, or NULL. They must be put there before the next packet is
 * written.
 */
static char *write_packet(struct mailbox *mailbox, int to, enum packet_kind kind, size_t size_bytes)
{
    struct packet head = {.from = mailbox->group->rank,
                          .to = to,
                          .kind = kind,
                          .size_bytes = (uint32_t)(size_bytes + 7) / 8 * 8};
    if (!ARRAY_RESERVE(mailbox->written, sizeof head + head.size_bytes) ||
        !mailbox->written.items) {
        mailbox->out_of_memory = true;
        return NULL;
    }
    struct packet *packet = (struct packet *)(mailbox->written.items + mailbox->written.count);
    mailbox->written.count += sizeof head + head.size_bytes;
    *packet = head;
    return (char *)(packet + 1);
}

/*
 * Segments stay where they were made. A path travels as the address of its last segment on each
 * process.
 */
static void pack_path(struct mailbox *mailbox, struct critical_path path, uint64_t *last)
{
    for (int process = 0; process < mailbox->group->size; process++)
        last[process] = path.remote ? path.remote->last[process] : 0;
    uintptr_t own = (uintptr_t)path.last;
    if (own && !map_get(&mailbox->exported, own)) {
        if (map_put(&mailbox->exported, own, EXPORTED_SEGMENT))
            critical_path_keep((struct critical_path){path.last});
        else
            mailbox->out_of_memory = true;
    }
    last[mailbox->group->rank] = mailbox->out_of_memory ? 0 : own;
}

static struct critical_path unpack_path(struct mailbox *mailbox, const uint64_t *last)
{
    size_t size_bytes = (size_t)mailbox->group->size * sizeof *last;
    uintptr_t own = last[mailbox->group->rank];
    struct critical_path path = {map_get(&mailbox->exported, own) ? (struct segment *)own : NULL};
    critical_path_keep(path);
    path.remote = malloc(sizeof *path.remote + size_bytes);
    if (!path.remote) {
        mailbox->out_of_memory = true;
        return path;
    }
    *path.remote = (struct remote_segments){
        .next = mailbox->remote, .link = &mailbox->remote, .references = 1};
    memcpy(path.remote->last, last, size_bytes);
    if (mailbox->remote)
        mailbox->remote->link = &path.remote->next;
    mailbox->remote = path.remote;
    return path;
}

/* An arrival is followed by its critical path, and the intervals that a wait could be blamed on. */
void mailbox_send(struct mailbox *mailbox, int to, enum packet_kind kind, const void *contents,
                  size_t size_bytes, const struct arrival *arrival)
{
    if (!arrival || !arrival->history) {
        char *place = write_packet(mailbox, to, kind, size_bytes);
        if (place)
            memcpy(place, contents, size_bytes);
        return;
    }
    const struct history_interval *all = arrival->history->intervals;
    const struct history_interval *end = all + arrival->intervals;
    const struct history_interval *first = end;
    while (first > all && first[-1].end_ns > arrival->synced_ns)
        first--;
    size_t processes = (size_t)mailbox->group->size;
    size_t interval_bytes = (size_t)(end - first) * sizeof *first;
    char *place =
        write_packet(mailbox, to, kind,
                     size_bytes + sizeof *arrival + processes * sizeof(uint64_t) + interval_bytes);
    if (!place)
        return;
    struct arrival *copy = (struct arrival *)(place + size_bytes);
    uint64_t *last = (uint64_t *)(copy + 1);
    memcpy(place, contents, size_bytes);
    *copy = *arrival;
    copy->intervals = end - first;
    pack_path(mailbox, arrival->critical_path, last);
    memcpy(last + processes, first, interval_bytes);
}

struct arrival mailbox_arrival(struct mailbox *mailbox, const struct packet *packet,
                               size_t size_bytes)
{
    if (packet->size_bytes == size_bytes)
        return (struct arrival){0};
    const struct arrival *sent = (const struct arrival *)((const char *)(packet + 1) + size_bytes);
    const uint64_t *last = (const uint64_t *)(sent + 1);
    struct arrival arrival = *sent;
    arrival.history = history_make((int)arrival.intervals);
    if (!arrival.history) {
        mailbox->out_of_memory = true;
        return (struct arrival){0};
    }
    memcpy(arrival.history->intervals, last + mailbox->group->size,
           (size_t)arrival.intervals * sizeof(struct history_interval));
    arrival.critical_path = unpack_path(mailbox, last);
    return arrival;
}

/*
 * Takes one of a delivery's log N steps. A packet moves on if its remaining distance has this bit
 * set; a packet to all is copied, until each process has one.
 */
static void pass_on(struct mailbox *mailbox, int distance)
{
    const struct process_group *group = mailbox->group;
    byte_buffer *held = &mailbox->delivered;
    size_t kept_bytes = 0;
    mailbox->leaving.count = 0;
    for (size_t at = 0, size; at < held->count; at += size) {
        const struct packet *packet = (const struct packet *)(held->items + at);
        size = sizeof *packet + packet->size_bytes;
        bool to_all = packet->to == TO_ALL_OTHERS;
        bool leaves;
        if (to_all)
            leaves =
                process_group_distance(group, packet->from, group->rank) + distance < group->size;
        else
            leaves = process_group_distance(group, group->rank, packet->to) & distance;
        mailbox->out_of_memory |= leaves && !buffer_add(&mailbox->leaving, packet, size);
        if (to_all || !leaves) {
            memmove(held->items + kept_bytes, packet, size);
            kept_bytes += size;
        }
    }
    held->count = kept_bytes;
    if (!process_group_pass(group, distance, &mailbox->leaving, held)) {
        mailbox->out_of_memory = true;
        held->count = 0;
    }
}

void mailbox_deliver(struct mailbox *mailbox)
{
    byte_buffer read = mailbox->delivered;
    mailbox->delivered = mailbox->written;
    mailbox->written = read;
    mailbox->written.count = 0;
    mailbox->read_bytes = 0;
    for (int distance = 1; distance < mailbox->group->size; distance *= 2)
        pass_on(mailbox, distance);
}

const struct packet *mailbox_read(struct mailbox *mailbox)
{
    while (mailbox->read_bytes < mailbox->delivered.count) {
        const struct packet *packet =
            (const struct packet *)(mailbox->delivered.items + mailbox->read_bytes);
        mailbox->read_bytes += sizeof *packet + packet->size_bytes;
        if (packet->to != TO_ALL_OTHERS || packet->from != mailbox->group->rank)
            return packet;
    }
    return NULL;
}

bool mailbox_wants_sweep(const struct mailbox *mailbox)
{
    return mailbox->exported.count > 2 * mailbox->exported_after_sweep + FEWEST_SWEPT;
}

/* Keeps only the segments that are marked as still used. */
static void release_exported(struct mailbox *mailbox)
{
    struct map all = mailbox->exported;
    mailbox->exported = (struct map){0};
    for (size_t i = 0; i < all.capacity; i++) {
        if (all.entries[i].value == EXPORTED_SEGMENT)
            critical_path_release((struct critical_path){(void *)(uintptr_t)all.entries[i].key});
        else if (all.entries[i].value)
            mailbox->out_of_memory |=
                !map_put(&mailbox->exported, all.entries[i].key, EXPORTED_SEGMENT);
    }
    map_free(&all);
    mailbox->exported_after_sweep = mailbox->exported.count;
}

void mailbox_sweep(struct mailbox *mailbox)
{
    for (const struct remote_segments *remote = mailbox->remote; remote; remote = remote->next)
        for (int process = 0; process < mailbox->group->size; process++)
            if (process != mailbox->group->rank && remote->last[process])
                MAILBOX_SEND(mailbox, process, PACKET_SEGMENT, remote->last[process]);
    mailbox_deliver(mailbox);
    for (const struct packet *packet; (packet = mailbox_read(mailbox));)
        map_put(&mailbox->exported, *(const uint64_t *)packet_contents(packet), STILL_USED);
    release_exported(mailbox);
}

void mailbox_free(struct mailbox *mailbox)
{
    release_exported(mailbox);
    free(mailbox->written.items);
    free(mailbox->leaving.items);
    free(mailbox->delivered.items);
}
