/*
 * A receive is uncertain if the trace does not say which message it took, if any. A channel's
 * surplus, its sends less its certain receives, is how many the uncertain ones took from it. So an
 * uncertain receive with only one candidate has taken that message. With more, their channels are
 * in doubt until the last receive that could draw on them, after which the surplus restores their
 * order.
 */
#include "analysis/replay/inference.h"

#include "analysis/timeline/holes.h"
#include <sys/param.h>

enum {
    UNKNOWN_CLOCK_ERROR_NS = 10000000,
    CLOCK_SLACK_NS = 200000,
    /*
     * The work for a rank is bounded by its own events. What that much work does not settle is
     * unknown.
     */
    STEPS_AN_EVENT = 64,
    STEPS_FOR_ANY_RANK = 1 << 22,
    PATTERNS = 4, /* with and without a wildcard for the source, and for the tag */
};
/* The alignment of a clock may have missed this share of its rate. */
#define UNSEEN_DRIFT 2e-5

struct channel {
    struct transfer *oldest; /* of the sends that are not known to be taken */
    int64_t surplus;
    int64_t doubts; /* receives that may or may not have taken one of its messages */
};

struct solving {
    transfer_list sends;
    transfer_list receives;
    struct map *inferred;
    struct map channels;       /* struct channel *, by pattern */
    struct map last_uncertain; /* the place + 1 of the last such receive, by pattern */
    struct map given_up;       /* the patterns of receives for which no search was made */
    struct map seen;           /* the place + 1 of the receive that last met each sender */
    size_t first_untaken;
    int64_t steps_left;
    int64_t tolerance_ns;
    bool out_of_memory;
};

bool rank_is_ordered(const struct profile *profile, int64_t rank)
{
    return !(profile->rank_rows.numbers[RANKS_shortfalls][rank] &
             (SHORTFALL_ORDER_LOST | SHORTFALL_DAMAGED));
}

bool rank_ends_early(const struct profile *profile, int64_t rank)
{
    int64_t *const *facts = profile->rank_rows.numbers;
    return facts[RANKS_state][rank] != RANK_COMPLETE ||
           facts[RANKS_timeline_end_ns][rank] < facts[RANKS_end_ns][rank];
}

struct inference inference_make(const struct profile *profile)
{
    struct inference inference = {.profile = profile, .has_gaps = trace_is_thinned(profile->trace)};
    int64_t *const *facts = profile->rank_rows.numbers;
    for (int64_t rank = 0; rank < profile->facts.ranks; rank++) {
        inference.has_gaps |= rank_ends_early(profile, rank) || facts[RANKS_paused_ns][rank] ||
                              !rank_is_ordered(profile, rank);
        int64_t error_ns = facts[RANKS_clock_error_ns][rank];
        if (facts[RANKS_state][rank] == RANK_MISSING || !error_ns)
            continue;
        int64_t tolerance_ns;
        if (error_ns < 0)
            tolerance_ns = UNKNOWN_CLOCK_ERROR_NS;
        else
            tolerance_ns = 2 * error_ns + CLOCK_SLACK_NS +
                           (int64_t)(UNSEEN_DRIFT * (double)facts[RANKS_end_ns][rank]);
        inference.tolerance_ns = MAX(inference.tolerance_ns, tolerance_ns);
    }
    return inference;
}

void inference_free(struct inference *inference)
{
    free(inference->pairs.items);
}

/* Pattern 0 is the transfer's own. The others have a wildcard for its source, its tag, or both. */
static uint64_t pattern_of(const struct transfer *transfer, int wildcards)
{
    int64_t peer = transfer->peer;
    int64_t tag = transfer->tag;
    if (wildcards & 1)
        peer = PEER_ANY;
    if (wildcards & 2)
        tag = TAG_ANY;
    return hash_add(hash_add(hash_add(0, transfer->communicator), (uint64_t)peer), (uint64_t)tag);
}

/* Returns the largest value among the patterns that match a message. */
static uint64_t most_for(const struct map *by_pattern, const struct transfer *message)
{
    uint64_t most = 0;
    for (int wildcards = 0; wildcards < PATTERNS; wildcards++) {
        uint64_t value = map_get(by_pattern, pattern_of(message, wildcards));
        most = MAX(most, value);
    }
    return most;
}

static struct channel *channel_of(struct solving *solving, const struct transfer *message)
{
    static _Thread_local struct channel discarded;
    struct channel *channel =
        map_find_or_make(&solving->channels, pattern_of(message, 0), sizeof *channel);
    solving->out_of_memory |= !channel;
    if (!channel)
        return memset(&discarded, 0, sizeof discarded);
    return channel;
}

static bool is_uncertain(const struct transfer *receive)
{
    return receive->peer == PEER_ANY || receive->tag == TAG_ANY || receive->may_be_cancelled;
}

static void conclude(struct solving *solving, const struct transfer *receive,
                     struct inferred_receive conclusion)
{
    struct inferred_receive *kept = map_find_or_make(solving->inferred, receive->key, sizeof *kept);
    if (kept)
        *kept = conclusion;
    solving->out_of_memory |= !kept;
}

/* Returns the message's bytes, or 0 if it was not recorded. */
static int64_t take_oldest(struct channel *channel)
{
    struct transfer *send = channel->oldest;
    if (!send)
        return 0;
    send->is_taken = true;
    channel->oldest = send->next;
    return send->bytes;
}

static void settle_certain(struct solving *solving, const struct transfer *receive, size_t place)
{
    struct channel *channel = channel_of(solving, receive);
    struct inferred_receive conclusion = {
        .result = INFERRED_MATCH, .peer = receive->peer, .tag = receive->tag};
    bool is_lost = most_for(&solving->given_up, receive);
    if (!is_lost && channel->doubts && channel->surplus <= channel->doubts &&
        most_for(&solving->last_uncertain, receive) <= place) {
        for (; channel->surplus > 0; channel->surplus--, conclusion.unmatched_sends++)
            take_oldest(channel);
        channel->doubts = 0;
    }
    conclusion.bytes = take_oldest(channel);
    if (is_lost || channel->doubts)
        conclusion = (struct inferred_receive){.result = INFERRED_UNKNOWN,
                                               .peer = receive->peer,
                                               .tag = receive->tag,
                                               .bytes = 0,
                                               .unmatched_sends = 1};
    if (conclusion.unmatched_sends || receive->has_request)
        conclude(solving, receive, conclusion);
}

/* Counts the messages that the receive may have taken, and adds a doubt to the channel of each. */
static int64_t find_candidates(struct solving *solving, const struct transfer *receive,
                               size_t place, const struct transfer **candidate)
{
    const transfer_list *sends = &solving->sends;
    while (solving->first_untaken < sends->count && sends->items[solving->first_untaken].is_taken)
        solving->first_untaken++;
    int64_t found = 0;
    for (size_t i = solving->first_untaken; i < sends->count; i++) {
        solving->steps_left--;
        if (solving->steps_left <= 0)
            break;
        const struct transfer *send = &sends->items[i];
        if (send->start_ns - solving->tolerance_ns > receive->matched_by_ns)
            break;
        if (send->is_taken || send->communicator != receive->communicator ||
            (receive->peer != PEER_ANY && receive->peer != send->peer) ||
            (receive->tag != TAG_ANY && receive->tag != send->tag))
            continue;
        struct channel *channel = channel_of(solving, send);
        if (send != channel->oldest || map_get(&solving->seen, (uint64_t)send->peer) == place + 1)
            continue;
        /* Nothing overtakes a sender's message that is surely still there. */
        if (!channel->doubts || channel->surplus <= 0)
            solving->out_of_memory |= !map_put(&solving->seen, (uint64_t)send->peer, place + 1);
        if (channel->surplus > 0) {
            channel->doubts++;
            *candidate = send;
            found++;
        }
    }
    return found;
}

static void settle_uncertain(struct solving *solving, const struct transfer *receive, size_t place)
{
    const struct transfer *send = NULL;
    int64_t candidates = find_candidates(solving, receive, place, &send);
    struct inferred_receive conclusion = {
        .result = INFERRED_UNKNOWN, .peer = PEER_NONE, .tag = TAG_NONE};
    if (solving->steps_left <= 0) {
        solving->out_of_memory |= !map_put(&solving->given_up, pattern_of(receive, 0), true);
    } else if (!candidates && !receive->is_complete) {
        conclusion.result = INFERRED_NOTHING;
    } else if (candidates == 1 && channel_of(solving, send)->doubts == 1 &&
               (!receive->may_be_cancelled ||
                most_for(&solving->last_uncertain, send) == place + 1)) {
        struct channel *channel = channel_of(solving, send);
        channel->doubts = 0;
        channel->surplus--;
        conclusion = (struct inferred_receive){.result = INFERRED_MATCH,
                                               .peer = send->peer,
                                               .tag = send->tag,
                                               .bytes = take_oldest(channel)};
    }
    conclude(solving, receive, conclusion);
}

static void solve(struct solving *solving)
{
    for (size_t i = solving->sends.count; i-- > 0;) {
        struct transfer *send = &solving->sends.items[i];
        struct channel *channel = channel_of(solving, send);
        send->next = channel->oldest;
        channel->oldest = send;
        channel->surplus++;
    }
    for (size_t i = 0; i < solving->receives.count; i++) {
        const struct transfer *receive = &solving->receives.items[i];
        if (is_uncertain(receive))
            solving->out_of_memory |=
                !map_put(&solving->last_uncertain, pattern_of(receive, 0), i + 1);
        else
            channel_of(solving, receive)->surplus--;
    }
    for (size_t i = 0; i < solving->receives.count && !solving->out_of_memory; i++) {
        const struct transfer *receive = &solving->receives.items[i];
        if (is_uncertain(receive))
            settle_uncertain(solving, receive, i);
        else
            settle_certain(solving, receive, i);
    }
}

static bool read_pairs(struct inference *inference)
{
    struct trace *trace = inference->profile->trace;
    struct rows rows = {0};
    bool well = true;
    for (int32_t rank = 0; rank < inference->profile->facts.ranks && well; rank++) {
        well = trace_read_rank(trace, TABLE_MESSAGES, rank, &rows);
        for (size_t i = 0; i < rows.count && well; i++)
            well = ARRAY_PUSH(
                       inference->pairs,
                       (struct sender_and_receiver){rank, (int32_t)rows.numbers[MESSAGES_to][i]}) ||
                   trace_out_of_memory(trace);
    }
    rows_free(&rows);
    return well;
}

/* If reading the sends would take too long, this reads nothing and leaves no steps. */
static bool read_sends(struct inference *inference, int64_t rank, struct solving *solving)
{
    struct trace *trace = inference->profile->trace;
    bool well = inference->pairs.count || read_pairs(inference);
    solving->steps_left =
        STEPS_FOR_ANY_RANK + STEPS_AN_EVENT * trace_rank_rows(trace, TABLE_TIMELINE, rank);
    FOR_EACH (pair, inference->pairs)
        if (pair->receiver == rank)
            solving->steps_left -= trace_rank_rows(trace, TABLE_TIMELINE, pair->sender);
    FOR_EACH (pair, inference->pairs)
        if (pair->receiver == rank && solving->steps_left > 0)
            well = well && transfers_add_sends(trace, pair->sender, rank, &solving->sends);
    transfers_sort(&solving->sends);
    return well;
}

void inference_run(struct inference *inference, int64_t rank, struct map *inferred)
{
    struct trace *trace = inference->profile->trace;
    struct solving solving = {.inferred = inferred, .tolerance_ns = inference->tolerance_ns};
    bool well = transfers_add_receives(trace, rank, &solving.receives);
    bool needs_sends = false;
    size_t kept = 0;
    FOR_EACH (receive, solving.receives) {
        /* With gaps, a request without an end may have ended in a pause, and is counted there. */
        if (receive->is_cancelled)
            conclude(&solving, receive, (struct inferred_receive){.result = INFERRED_NOTHING});
        else if (receive->has_ended || !inference->has_gaps)
            solving.receives.items[kept++] = *receive;
    }
    solving.receives.count = kept;
    FOR_EACH (receive, solving.receives)
        needs_sends |= is_uncertain(receive) || receive->lacks_status;
    transfers_sort(&solving.receives);
    if (well && (!needs_sends || inference->has_gaps || read_sends(inference, rank, &solving)))
        solve(&solving);
    if (solving.out_of_memory)
        trace_out_of_memory(trace);
    free(solving.sends.items);
    free(solving.receives.items);
    map_free_with_blocks(&solving.channels);
    map_free(&solving.last_uncertain);
    map_free(&solving.given_up);
    map_free(&solving.seen);
}
