#include "analysis/replay/channels.h"

#include "analysis/replay/spares.h"

static struct spares spare_messages, spare_channels;

/* Messages that have only this side. */
struct channel {
    enum side side;
    struct message *first, *last;
};

void message_release(struct message *message)
{
    if (!message || --message->references)
        return;
    arrival_release(&message->sides[SIDE_SEND]);
    arrival_release(&message->sides[SIDE_RECEIVE]);
    spares_give(&spare_messages, message);
}

static bool is_own(const struct channels *channels, const struct arrival *arrival)
{
    return arrival->history && arrival->rank >= channels->first_rank &&
           arrival->rank < channels->end_rank;
}

static struct channel *channel_at(const struct channels *channels, uint64_t key)
{
    return (struct channel *)(uintptr_t)map_get(&channels->open, key);
}

/* Returns the channel's reference. */
static struct message *take_first(struct channels *channels, uint64_t key, struct channel *channel)
{
    struct message *first = channel->first;
    channels->waiting--;
    if (!(channel->first = first->next)) {
        map_remove(&channels->open, key);
        spares_give(&spare_channels, channel);
    }
    return first;
}

static struct message *append(struct channels *channels, uint64_t key, struct channel *channel,
                              enum side side, int64_t count)
{
    struct message *message = spares_take(&spare_messages, sizeof *message);
    if (message && channel) {
        channel->last = channel->last->next = message;
    } else if (message && (channel = spares_take(&spare_channels, sizeof *channel)) &&
               map_put(&channels->open, key, (uintptr_t)channel)) {
        *channel = (struct channel){side, message, message};
    } else {
        channels->out_of_memory = true;
        free(message ? channel : NULL);
        free(message);
        return NULL;
    }
    channels->waiting++;
    *message = (struct message){.count = count, .references = 1};
    return message;
}

struct message *channels_add(struct channels *channels, uint64_t key, enum side side,
                             const struct arrival *arrival)
{
    struct channel *channel = channel_at(channels, key);
    struct message *message = NULL;
    if (!channel || channel->side == side) {
        if ((message = append(channels, key, channel, side, 1)))
            message->references++;
    } else if (channel->first->sides[!side].history) {
        message = take_first(channels, key, channel);
        channels->matched +=
            is_own(channels, side == SIDE_SEND ? &message->sides[SIDE_RECEIVE] : arrival);
    } else {
        channels->unmatched += is_own(channels, arrival);
        if (!--channel->first->count)
            message_release(take_first(channels, key, channel));
    }
    if (message)
        message->sides[side] = *arrival;
    else
        arrival_release(arrival);
    return message;
}

void channels_skip(struct channels *channels, uint64_t key, enum side side, int64_t count)
{
    struct channel *channel;
    while ((channel = channel_at(channels, key)) && channel->side != side && count > 0) {
        struct message *first = channel->first;
        int64_t taken = count < first->count ? count : first->count;
        channels->unmatched += is_own(channels, &first->sides[!side]);
        count -= taken;
        if (!(first->count -= taken))
            message_release(take_first(channels, key, channel));
    }
    if (count > 0)
        append(channels, key, channel, side, count);
}

const struct message *channels_peek(const struct channels *channels, uint64_t key)
{
    const struct channel *channel = channel_at(channels, key);
    return channel && channel->side == SIDE_SEND ? channel->first : NULL;
}

void channels_finish(struct channels *channels)
{
    for (size_t i = 0; i < channels->open.capacity; i++) {
        struct channel *channel = (void *)(uintptr_t)channels->open.entries[i].value;
        for (struct message *message = channel ? channel->first : NULL, *next; message;
             message = next) {
            next = message->next;
            channels->unmatched += is_own(channels, &message->sides[channel->side]);
            message_release(message);
        }
        free(channel);
    }
    map_free(&channels->open);
}
