/* Entering a call: its operations are offered for matching, and become the links that it waits on.
 */
#include "analysis/replay/letters.h"
#include "analysis/replay/stage.h"

/* With an arrival, unless it stands for so many that were not recorded. */
struct offer {
    uint64_t channel;
    enum side side;
    int32_t to_rank;
    int64_t skipped, bytes, tag;
};

ALWAYS_INLINE void depend(struct stage *stage, struct player *player, struct link link)
{
    if (!ARRAY_PUSH(player->links, link)) {
        stage->out_of_memory = true;
        stage_release_link(stage, &link);
    }
}

/* Now if the operation has no request, and otherwise in the call that ends that. */
ALWAYS_INLINE void depend_for(struct stage *stage, struct player *player, int64_t request,
                              struct link link)
{
    if (!request) {
        depend(stage, player, link);
        return;
    }
    struct map *requests = &stage->ranks[player->strand.rank].requests;
    struct link *kept = malloc(sizeof *kept);
    link.also = (struct link *)(uintptr_t)map_get(requests, (uint64_t)request);
    if (kept && map_put(requests, (uint64_t)request, (uintptr_t)kept)) {
        *kept = link;
        return;
    }
    stage->out_of_memory = true;
    stage_release_link(stage, &link);
    free(kept);
}

/* False if its beginning was not recorded. */
static bool end_request(struct stage *stage, struct player *player,
                        const struct operation *operation)
{
    struct map *requests = &stage->ranks[player->strand.rank].requests;
    struct link *link = (struct link *)(uintptr_t)map_get(requests, (uint64_t)operation->request);
    bool begun = link;
    map_remove(requests, (uint64_t)operation->request);
    for (struct link *also; link; link = also) {
        also = link->also;
        if (operation->kind == OPERATION_RECEIVE || operation->kind == OPERATION_DONE)
            depend(stage, player, *link);
        else
            stage_release_link(stage, link);
        free(link);
    }
    return begun;
}

void calls_drop_requests(struct stage *stage, struct cast_rank *rank)
{
    for (size_t i = 0; i < rank->requests.capacity; i++) {
        for (struct link *link = (void *)(uintptr_t)rank->requests.entries[i].value, *also; link;
             link = also) {
            also = link->also;
            stage_release_link(stage, link);
            free(link);
        }
    }
    map_free(&rank->requests);
}

static struct membership *membership_of(struct stage *stage, int64_t rank,
                                        const struct operation *operation)
{
    struct cast_rank *own = &stage->ranks[rank];
    bool known =
        operation->communicator >= 0 && operation->communicator < (int64_t)own->memberships.count;
    return known && own->memberships.items[operation->communicator].place
               ? &own->memberships.items[operation->communicator]
               : NULL;
}

/* Nothing more will come from a rank whose timeline has ended. */
static bool can_be_matched(const struct stage *stage, uint64_t channel, int64_t peer)
{
    return stage->ranks[peer].turn.due_ns != ENDED_NS || map_get(&stage->channels.open, channel);
}

/* 0 if the other end cannot be found. */
static uint64_t channel_of(struct stage *stage, int64_t rank, const struct operation *operation,
                           enum side side)
{
    const struct membership *membership = membership_of(stage, rank, operation);
    int64_t peer = operation->peer;
    if (!membership || peer < 0 || peer >= stage->rank_count || operation->tag < 0 ||
        !stage->ranks[peer].is_ordered || !stage->ranks[rank].is_ordered)
        return 0;
    uint64_t pair = side == SIDE_SEND ? (uint64_t)rank << 32 | (uint64_t)peer
                                      : (uint64_t)peer << 32 | (uint64_t)rank;
    bool partitioned = operation->kind == OPERATION_PARTITIONED_SEND ||
                       operation->kind == OPERATION_PARTITIONED_RECEIVE;
    uint64_t channel = hash_add(hash_add(membership->place->id, pair),
                                (uint64_t)operation->tag << 1 | partitioned) |
                       1;
    return can_be_matched(stage, channel, peer) ? channel : 0;
}

ALWAYS_INLINE struct message *add_offer(struct stage *stage, const struct offer *offer,
                                        const struct arrival *arrival)
{
    if (!arrival->history) {
        channels_skip(&stage->channels, offer->channel, offer->side, offer->skipped);
        return NULL;
    }
    struct message *message = channels_add(&stage->channels, offer->channel, offer->side, arrival);
    if (message && offer->side == SIDE_SEND) {
        message->bytes = offer->bytes;
        message->tag = offer->tag;
    }
    return message;
}

ALWAYS_INLINE struct message *make_offer(struct stage *stage, struct offer offer,
                                         struct arrival arrival)
{
    int member = stage->ranks[offer.to_rank].member;
    if (member != stage->post.team->member)
        arrival_send(&stage->post, &stage->trails, member, LETTER_OFFER, &offer, sizeof offer,
                     &arrival);
    return add_offer(stage, &offer, &arrival);
}

void calls_hear_offer(struct stage *stage, const struct letter *letter)
{
    const struct offer *offer = (const struct offer *)(letter + 1);
    if (!can_be_matched(stage, offer->channel, offer->to_rank))
        return;
    struct arrival arrival = arrival_receive(&stage->trails, letter, sizeof *offer);
    message_release(add_offer(stage, offer, &arrival));
}

/* A wildcard takes its place in the order when it is posted, but tells its source only when it
 * ends. */
ALWAYS_INLINE void offer(struct stage *stage, struct player *player, struct operation operation,
                         enum side side)
{
    struct strand *strand = &player->strand;
    bool wildcard = operation.peer == PEER_ANY || operation.tag == TAG_ANY,
         probes = stage_path(stage, player)->probes;
    if (operation.request && (wildcard || strand->scouts_all) &&
        operation.kind <= OPERATION_POST_RECEIVE && operation.kind != OPERATION_RECEIVE) {
        struct outcome outcome = strand_look_ahead(strand, operation.request);
        if (outcome.cancelled ||
            (!outcome.known && side == SIDE_RECEIVE && (wildcard || stage->replay->has_gaps)))
            return;
        operation.peer = wildcard ? outcome.peer : operation.peer;
        operation.tag = wildcard ? outcome.tag : operation.tag;
    }
    uint64_t channel = channel_of(stage, strand->rank, &operation, side);
    stage->channels.unmatched += !channel;
    struct link link = {side == SIDE_SEND ? WAIT_LATE_RECEIVER : WAIT_LATE_SENDER, -1,
                        side == SIDE_RECEIVE};
    if (channel)
        link.message = make_offer(stage,
                                  (struct offer){channel, side, (int32_t)operation.peer, 0,
                                                 operation.bytes, operation.tag},
                                  arrival_of(strand, stage_in_step_ns(&stage->ranks[strand->rank],
                                                                      NULL, operation.peer)));
    link.peer = link.message ? (int32_t)operation.peer : -1;
    if (probes && link.message) {
        link.message->references++;
        depend(stage, player, link);
    }
    depend_for(stage, player, operation.request, link);
}

static void probe(struct stage *stage, struct player *player, const struct operation *operation)
{
    uint64_t channel = channel_of(stage, player->strand.rank, operation, SIDE_RECEIVE);
    if (channel)
        depend(stage, player,
               (struct link){WAIT_LATE_SENDER, (int32_t)operation->peer, true, .probed = channel});
}

static void meet(struct stage *stage, struct player *player, const struct operation *operation)
{
    const struct strand *strand = &player->strand;
    struct membership *membership = membership_of(stage, strand->rank, operation);
    if (!membership) {
        stage->collectives.unmatched++;
        return;
    }
    enum operation_kind kind = operation->kind;
    bool is_root = operation->peer == strand->rank,
         meets_all =
             kind == OPERATION_BARRIER || (kind == OPERATION_ALL_TO_ALL && operation->bytes),
         is_loose = kind == OPERATION_PREFIX || kind == OPERATION_NEIGHBOUR ||
                    stage_path(stage, player)->is_sparse;
    struct link link = {WAIT_AT_COLLECTIVE, -1, meets_all && !is_loose, meets_all,
                        .membership = membership};
    bool waits = true;
    if (kind == OPERATION_ONE_TO_ALL) {
        link = (struct link){WAIT_LATE_BROADCAST, (int32_t)operation->peer, true,
                             .membership = membership};
        waits = !is_root && operation->peer >= 0 && operation->peer < stage->rank_count;
    } else if (kind == OPERATION_ALL_TO_ONE) {
        link.kind = WAIT_EARLY_REDUCE;
        waits = is_root;
    }
    struct arrival arrival =
        arrival_of(strand, stage_in_step_ns(&stage->ranks[strand->rank], membership, -1));
    link.collective = collectives_enter(&stage->collectives, membership->place,
                                        membership->collectives++, &arrival,
                                        kind == OPERATION_ONE_TO_ALL && is_root ? PART_ROOT
                                        : is_loose && !stage->replay->has_gaps  ? PART_KEPT_APART
                                                                                : PART_PLAIN);
    if (link.collective && waits)
        depend_for(stage, player, operation->request, link);
    else
        stage_release_link(stage, &link);
}

static void skip(struct stage *stage, struct player *player, const struct operation *operation)
{
    enum { MOST_SKIPPED = 1 << 28 };
    struct membership *membership = membership_of(stage, player->strand.rank, operation);
    if (operation->kind == OPERATION_SKIPPED_COLLECTIVES) {
        for (int64_t i = 0; membership && i < operation->bytes && i < MOST_SKIPPED &&
                            !stage->collectives.out_of_memory;
             i++)
            collectives_skip(&stage->collectives, membership->place, membership->collectives++);
        return;
    }
    enum side side = operation->kind == OPERATION_SKIPPED_SENDS ? SIDE_SEND : SIDE_RECEIVE;
    uint64_t channel = channel_of(stage, player->strand.rank, operation, side);
    if (channel)
        make_offer(stage, (struct offer){channel, side, (int32_t)operation->peer, operation->bytes},
                   (struct arrival){0});
}

static void count_size(struct stage *stage, const struct player *player, int64_t bytes)
{
    int class = bytes > 0 ? 64 - __builtin_clzll((uint64_t)bytes) : 0;
    stage->replay->counts.sizes[class] += stage_path(stage, player)->in_scope;
    stage->replay->counts.size_bytes[class] += stage_path(stage, player)->in_scope ? bytes : 0;
}

static void enter_operation(struct stage *stage, struct player *player,
                            const struct operation *operation)
{
    enum operation_kind kind = operation->kind;
    bool sends = kind == OPERATION_SEND || kind == OPERATION_PARTITIONED_SEND;
    bool is_collective = kind >= OPERATION_BARRIER && kind <= OPERATION_MANAGE;
    player->messages += sends || kind == OPERATION_RECEIVE;
    player->bytes += sends || kind == OPERATION_RECEIVE || is_collective ? operation->bytes : 0;
    if (sends) {
        count_size(stage, player, operation->bytes);
        offer(stage, player, *operation, SIDE_SEND);
    } else if (kind == OPERATION_POST_RECEIVE || kind == OPERATION_PARTITIONED_RECEIVE) {
        offer(stage, player, *operation, SIDE_RECEIVE);
    } else if (kind == OPERATION_RECEIVE &&
               !(operation->request && end_request(stage, player, operation))) {
        offer(stage, player,
              (struct operation){kind, operation->communicator, operation->peer, operation->tag},
              SIDE_RECEIVE);
    } else if (kind == OPERATION_PROBE) {
        probe(stage, player, operation);
    } else if (kind >= OPERATION_DONE && kind <= OPERATION_RELEASED) {
        end_request(stage, player, operation);
    } else if (is_collective) {
        meet(stage, player, operation);
    } else if (kind >= OPERATION_SKIPPED_SENDS && kind <= OPERATION_SKIPPED_COLLECTIVES) {
        skip(stage, player, operation);
    }
}

void calls_enter(struct stage *stage, struct player *player)
{
    struct strand *strand = &player->strand;
    player->bytes = player->messages = 0;
    struct operation operation;
    for (int64_t i = 0; i < strand->call.operations &&
                        events_operation(&strand->events, &strand->call, i, &operation);
         i++)
        enter_operation(stage, player, &operation);
    if (!stage_path(stage, player)->ends_mpi)
        return;
    stage->replay->ideal_ns =
        strand->ideal_ns > stage->replay->ideal_ns ? strand->ideal_ns : stage->replay->ideal_ns;
    struct arrival arrival = arrival_of(strand, ENDED_NS);
    bool is_later = arrival_is_later(&arrival, &stage->ending);
    arrival_release(is_later ? &stage->ending : &arrival);
    if (is_later)
        stage->ending = arrival;
}
