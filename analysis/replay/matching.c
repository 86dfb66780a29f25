#include "analysis/replay/matching.h"

#include "analysis/replay/spares.h"

static struct spares spare_messages, spare_channels;

/* The messages of one (communicator, sender, receiver, tag) that have only this side. */
struct channel {
    enum side side;
    struct message *first, *last;
};

struct arrival matching_arrival(struct strand *strand)
{
    return (struct arrival){strand, strand->call.start_ns, strand->ideal_ns,
                            chain_keep(strand->chain)};
}

void matching_release(struct message *message)
{
    if (!message || --message->references)
        return;
    chain_release(message->sides[SIDE_SEND].chain);
    chain_release(message->sides[SIDE_RECEIVE].chain);
    spares_give(&spare_messages, message);
}

static struct message *make_message(struct matching *matching, int64_t count)
{
    struct message *message = spares_take(&spare_messages, sizeof *message);
    matching->out_of_memory |= !message;
    if (message)
        *message = (struct message){.count = count, .references = 1};
    return message;
}

/* Takes up to `count` from the front. Returns a reference if that was a recorded one. */
static struct message *take(struct matching *matching, uint64_t key, struct channel *channel,
                            int64_t *count)
{
    struct message *first = channel->first;
    int64_t taken = *count < first->count ? *count : first->count;
    bool recorded = first->sides[channel->side].strand;
    *count -= taken;
    if ((first->count -= taken))
        return NULL;
    if (!(channel->first = first->next)) {
        map_remove(&matching->channels, key);
        spares_give(&spare_channels, channel);
    }
    if (!recorded)
        matching_release(first);
    return recorded ? first : NULL;
}

static struct message *append(struct matching *matching, uint64_t key, struct channel *channel,
                              enum side side, int64_t count)
{
    if (!channel && (channel = spares_take(&spare_channels, sizeof *channel))) {
        channel->first = NULL;
        if (!map_put(&matching->channels, key, (uintptr_t)channel)) {
            free(channel);
            channel = NULL;
        }
    }
    struct message *message = channel ? make_message(matching, count) : NULL;
    matching->out_of_memory |= !message;
    if (message) {
        channel->side = side;
        *(channel->first ? &channel->last->next : &channel->first) = message;
        channel->last = message;
    }
    return message;
}

struct message *matching_add(struct matching *matching, uint64_t key, enum side side,
                             struct strand *strand, int64_t count)
{
    struct channel *channel;
    struct message *message = NULL;
    while (count > 0 &&
           (channel = (struct channel *)(uintptr_t)map_get(&matching->channels, key)) &&
           channel->side != side && channel->first) {
        message = take(matching, key, channel, &count);
        matching->messages += message && strand;
        matching->unmatched_messages += !message != !strand;
        if (!strand)
            matching_release(message);
    }
    if (count > 0 &&
        (message =
             append(matching, key, (struct channel *)(uintptr_t)map_get(&matching->channels, key),
                    side, count)) &&
        strand)
        message->references++;
    if (!strand || !message)
        return NULL;
    message->sides[side] = matching_arrival(strand);
    return message;
}

const struct message *matching_peek(const struct matching *matching, uint64_t key)
{
    const struct channel *channel = (const void *)(uintptr_t)map_get(&matching->channels, key);
    return channel && channel->side == SIDE_SEND ? channel->first : NULL;
}

struct meeting_place *matching_place(struct matching *matching, uint64_t id)
{
    struct meeting_place *place = (void *)(uintptr_t)map_get(&matching->places, id);
    if (!place && (place = calloc(1, sizeof *place)) &&
        !map_put(&matching->places, id, (uintptr_t)place)) {
        free(place);
        place = NULL;
    }
    matching->out_of_memory |= !place;
    return place;
}

static void end_collective(struct matching *matching, struct collective *collective)
{
    bool whole = !collective->has_gaps && collective->entered >= collective->place->members;
    matching->collectives += whole;
    matching->unmatched_collectives += !whole && collective->latest.strand;
    chain_release(collective->root.chain);
    chain_release(collective->latest.chain);
    free(collective);
}

static void end_if_over(struct matching *matching, struct collective *collective)
{
    if (collective->inside || collective->entered < collective->place->recorded)
        return;
    map_remove(&collective->place->open, (uint64_t)collective->number);
    end_collective(matching, collective);
}

struct collective *matching_enter(struct matching *matching, struct meeting_place *place,
                                  int64_t number, struct strand *strand, bool is_root)
{
    struct collective *collective = (void *)(uintptr_t)map_get(&place->open, (uint64_t)number);
    if (!collective && (collective = calloc(1, sizeof *collective))) {
        *collective = (struct collective){place, number};
        if (!map_put(&place->open, (uint64_t)number, (uintptr_t)collective)) {
            free(collective);
            collective = NULL;
        }
    }
    matching->out_of_memory |= !collective;
    if (!collective)
        return NULL;
    collective->entered++;
    if (!strand) {
        collective->has_gaps = true;
        end_if_over(matching, collective);
        return NULL;
    }
    collective->inside++;
    if (is_root && !collective->root.strand)
        collective->root = matching_arrival(strand);
    int64_t ideal_ns = collective->latest.ideal_ns > strand->ideal_ns ? collective->latest.ideal_ns
                                                                      : strand->ideal_ns;
    chain_release(collective->latest.chain);
    collective->latest = matching_arrival(strand);
    collective->latest.ideal_ns = ideal_ns;
    return collective;
}

void matching_leave(struct matching *matching, struct collective *collective)
{
    collective->inside--;
    end_if_over(matching, collective);
}

void matching_finish(struct matching *matching)
{
    for (size_t i = 0; i < matching->channels.capacity; i++) {
        struct channel *channel = (void *)(uintptr_t)matching->channels.entries[i].value;
        for (struct message *message = channel ? channel->first : NULL, *next; message;
             message = next) {
            next = message->next;
            matching->unmatched_messages += message->sides[channel->side].strand != NULL;
            matching_release(message);
        }
        free(channel);
    }
    for (size_t i = 0; i < matching->places.capacity; i++) {
        struct meeting_place *place = (void *)(uintptr_t)matching->places.entries[i].value;
        for (size_t c = 0; place && c < place->open.capacity; c++)
            if (place->open.entries[c].value)
                end_collective(matching, (void *)(uintptr_t)place->open.entries[c].value);
        if (place)
            map_free(&place->open);
        free(place);
    }
    map_free(&matching->channels);
    map_free(&matching->places);
}
