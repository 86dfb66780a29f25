#include "analysis/replay/channels.h"

#include "analysis/replay/free_list.h"

#include <sys/param.h>

static _Thread_local struct free_list free_messages;

void message_release(struct message *message)
{
    if (!message)
        return;
    message->references--;
    if (message->references)
        return;
    arrival_release(&message->sides[SIDE_SEND]);
    arrival_release(&message->sides[SIDE_RECEIVE]);
    free_list_give(&free_messages, message);
}

/* Each message is counted by one process only, which is the process that owns the given side. */
static bool is_own(const struct channels *channels, const struct arrival *arrival)
{
    return arrival->history && partition_owns(channels->partition, arrival->rank);
}

/*
 * A channel is a circular list of messages that all have the same one side. Returns the channel's
 * newest message.
 */
static struct message *last_in(const struct channels *channels, uint64_t key)
{
    return (struct message *)(uintptr_t)map_get(&channels->open, key);
}

/* The channel's reference to the message passes to the caller. */
static struct message *take_first(struct channels *channels, uint64_t key, struct message *last)
{
    struct message *first = last->next;
    channels->waiting--;
    last->next = first->next;
    if (first == last)
        map_remove(&channels->open, key);
    return first;
}

static struct message *append(struct channels *channels, uint64_t key, struct message *last,
                              enum side side, int64_t count)
{
    struct message *message = free_list_take(&free_messages, sizeof *message);
    if (!message || !map_put(&channels->open, key, (uintptr_t)message)) {
        channels->out_of_memory = true;
        free(message);
        return NULL;
    }
    arrival_clear(&message->sides[SIDE_SEND]);
    arrival_clear(&message->sides[SIDE_RECEIVE]);
    message->bytes = 0;
    message->tag = 0;
    message->count = count;
    message->next = last ? last->next : message;
    message->side = side;
    message->references = 1;
    message->is_given_up = false;
    if (last)
        last->next = message;
    channels->waiting++;
    return message;
}

ALWAYS_INLINE struct message *add_recorded(struct channels *channels, uint64_t key, enum side side,
                                           const struct arrival *arrival)
{
    struct message *last = last_in(channels, key);
    struct message *message = NULL;
    if (!last || last->side == side) {
        message = append(channels, key, last, side, 1);
        if (message)
            message->references++;
    } else if (last->next->sides[!side].history) {
        message = take_first(channels, key, last);
        const struct arrival *receive = arrival;
        if (side == SIDE_SEND)
            receive = &message->sides[SIDE_RECEIVE];
        channels->counts->messages += is_own(channels, receive);
    } else {
        channels->counts->unmatched_messages += is_own(channels, arrival);
        last->next->count--;
        if (!last->next->count)
            message_release(take_first(channels, key, last));
    }
    if (message)
        message->sides[side] = *arrival;
    else
        arrival_release(arrival);
    return message;
}

static void add_skipped(struct channels *channels, uint64_t key, enum side side, int64_t count)
{
    struct message *last = last_in(channels, key);
    while (last && last->side != side && count > 0) {
        struct message *first = last->next;
        int64_t taken = MIN(count, first->count);
        channels->counts->unmatched_messages += is_own(channels, &first->sides[!side]);
        count -= taken;
        first->count -= taken;
        if (!first->count) {
            first->is_given_up = true;
            message_release(take_first(channels, key, last));
        }
        last = last_in(channels, key);
    }
    if (count > 0)
        append(channels, key, last, side, count);
}

ALWAYS_INLINE struct message *add(struct channels *channels, const struct posting *posting,
                                  const struct arrival *arrival)
{
    if (!arrival->history) {
        add_skipped(channels, posting->channel, posting->side, posting->skipped);
        return NULL;
    }
    struct message *message = add_recorded(channels, posting->channel, posting->side, arrival);
    if (message && posting->side == SIDE_SEND) {
        message->bytes = posting->bytes;
        message->tag = posting->tag;
    }
    return message;
}

struct message *channels_post(struct channels *channels, const struct posting *posting,
                              const struct arrival *arrival)
{
    if (!partition_owns(channels->partition, posting->peer))
        mailbox_send(channels->mailbox, partition_process_of(channels->partition, posting->peer),
                     PACKET_POSTING, posting, sizeof *posting, arrival);
    return add(channels, posting, arrival);
}

void channels_receive(struct channels *channels, const struct packet *packet)
{
    struct arrival arrival = mailbox_arrival(channels->mailbox, packet, sizeof(struct posting));
    message_release(add(channels, packet_contents(packet), &arrival));
}

const struct message *channels_peek(const struct channels *channels, uint64_t key)
{
    const struct message *last = last_in(channels, key);
    if (last && last->side == SIDE_SEND)
        return last->next;
    return NULL;
}

void channels_finish(struct channels *channels)
{
    for (size_t i = 0; i < channels->open.capacity; i++) {
        struct message *last = (void *)(uintptr_t)channels->open.entries[i].value;
        struct message *next = NULL;
        if (last)
            next = last->next;
        while (next) {
            struct message *message = next;
            next = message == last ? NULL : message->next;
            channels->counts->unmatched_messages +=
                is_own(channels, &message->sides[message->side]);
            message_release(message);
        }
    }
    map_free(&channels->open);
    free_list_empty(&free_messages);
}
