#include "analysis/replay/stage.h"

#include <stdlib.h>

enum {
    TINY_BYTES = 256,
    LARGE_BYTES = 64 << 10,
    LONGEST_TINY_NS = 20000,
    LONGEST_SPIN_STEP_NS = 50000, /* polls further apart have work between them */
};

static const struct path *path_of(const struct stage *stage, const struct player *player)
{
    return &stage->replay->paths.list.items[player->strand.call.node];
}

static struct call_sums *sums_of(struct stage *stage, const struct player *player)
{
    static struct call_sums nowhere;
    struct replay *replay = stage->replay;
    int64_t path = player->strand.call.node;
    if (!path_of(stage, player)->in_scope)
        return &nowhere;
    uint64_t place = map_get(&stage->sums_by_path, (uint64_t)path);
    if (place)
        return &replay->sums.items[place - 1];
    stage->out_of_memory |= !ARRAY_PUSH(replay->sums, (struct call_sums){(int32_t)path}) ||
                            !map_put(&stage->sums_by_path, (uint64_t)path, replay->sums.count);
    return stage->out_of_memory ? &nowhere : &replay->sums.items[replay->sums.count - 1];
}

static void release_link(struct stage *stage, struct link *link)
{
    matching_release(link->message);
    if (link->collective)
        matching_leave(&stage->replay->matching, link->collective);
}

ALWAYS_INLINE void depend(struct stage *stage, struct player *player, struct link link)
{
    if (!ARRAY_PUSH(player->links, link)) {
        stage->out_of_memory = true;
        release_link(stage, &link);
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
    release_link(stage, &link);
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
            release_link(stage, link);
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
            release_link(stage, link);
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
    uint64_t channel =
        hash_add(hash_add(membership->id, pair), (uint64_t)operation->tag << 1 | partitioned) | 1;
    /* Nothing more will come from a rank whose timeline has ended. */
    return stage->ranks[peer].strands || map_get(&stage->replay->matching.channels, channel)
               ? channel
               : 0;
}

/* A wildcard takes its place in the order when it is posted, but tells its source only when it
 * ends. */
ALWAYS_INLINE void offer(struct stage *stage, struct player *player, struct operation operation,
                         enum side side)
{
    struct strand *strand = &player->strand;
    struct matching *matching = &stage->replay->matching;
    bool wildcard = operation.peer == PEER_ANY || operation.tag == TAG_ANY,
         probes = path_of(stage, player)->probes;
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
    matching->unmatched_messages += !channel;
    struct link link = {side == SIDE_SEND ? WAIT_LATE_RECEIVER : WAIT_LATE_SENDER,
                        channel ? matching_add(matching, channel, side, strand, 1) : NULL};
    if (link.message && side == SIDE_SEND) {
        link.message->bytes = operation.bytes;
        link.message->tag = operation.tag;
    }
    if (probes && link.message) {
        link.message->references++;
        depend(stage, player, link);
    }
    depend_for(stage, player, operation.request, link);
}

static void meet(struct stage *stage, struct player *player, const struct operation *operation)
{
    struct matching *matching = &stage->replay->matching;
    struct membership *membership = membership_of(stage, player->strand.rank, operation);
    if (!membership) {
        matching->unmatched_collectives++;
        return;
    }
    bool is_root = operation->peer == player->strand.rank;
    struct link link = {operation->kind == OPERATION_ONE_TO_ALL   ? WAIT_LATE_BROADCAST
                        : operation->kind == OPERATION_ALL_TO_ONE ? WAIT_EARLY_REDUCE
                                                                  : WAIT_AT_COLLECTIVE,
                        NULL,
                        matching_enter(matching, membership->place, membership->collectives++,
                                       &player->strand, is_root),
                        membership,
                        .needs_all = operation->kind == OPERATION_BARRIER ||
                                     (operation->kind == OPERATION_ALL_TO_ALL && operation->bytes)};
    bool waits =
        link.kind == WAIT_AT_COLLECTIVE ||
        (link.kind == WAIT_EARLY_REDUCE ? is_root : !is_root && operation->peer != PEER_NONE);
    if (link.collective && waits)
        depend_for(stage, player, operation->request, link);
    else
        release_link(stage, &link);
}

static void skip(struct stage *stage, struct player *player, const struct operation *operation)
{
    enum { MOST_SKIPPED = 1 << 28 };
    struct matching *matching = &stage->replay->matching;
    struct membership *membership = membership_of(stage, player->strand.rank, operation);
    if (operation->kind == OPERATION_SKIPPED_COLLECTIVES) {
        for (int64_t i = 0;
             membership && i < operation->bytes && i < MOST_SKIPPED && !matching->out_of_memory;
             i++)
            matching_enter(matching, membership->place, membership->collectives++, NULL, false);
        return;
    }
    enum side side = operation->kind == OPERATION_SKIPPED_SENDS ? SIDE_SEND : SIDE_RECEIVE;
    uint64_t channel = channel_of(stage, player->strand.rank, operation, side);
    if (channel)
        matching_add(matching, channel, side, NULL, operation->bytes);
}

static void count_size(struct stage *stage, const struct player *player, int64_t bytes)
{
    int class = bytes > 0 ? 64 - __builtin_clzll((uint64_t)bytes) : 0;
    stage->replay->sizes[class] += path_of(stage, player)->in_scope;
    stage->replay->size_bytes[class] += path_of(stage, player)->in_scope ? bytes : 0;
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
        depend(stage, player,
               (struct link){WAIT_LATE_SENDER, .probed = channel_of(stage, player->strand.rank,
                                                                    operation, SIDE_RECEIVE)});
    } else if (kind >= OPERATION_DONE && kind <= OPERATION_RELEASED) {
        end_request(stage, player, operation);
    } else if (is_collective) {
        meet(stage, player, operation);
    } else if (kind >= OPERATION_SKIPPED_SENDS && kind <= OPERATION_SKIPPED_COLLECTIVES) {
        skip(stage, player, operation);
    }
}

static struct moment moment_of(const struct strand *strand, int64_t ns)
{
    return (struct moment){strand->rank, strand->thread, ns - *strand->shift_ns};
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
    if (!path_of(stage, player)->ends_mpi)
        return;
    stage->replay->ideal_ns =
        strand->ideal_ns > stage->replay->ideal_ns ? strand->ideal_ns : stage->replay->ideal_ns;
    stage->replay->last_arrival = moment_of(strand, strand->call.start_ns);
    chain_release(stage->critical);
    stage->critical = chain_keep(strand->chain);
}

/* Whom the link waits for. NULL if it is not known, or not yet; `must_come` says that it has to. */
static const struct arrival *awaited(const struct stage *stage, const struct link *link,
                                     bool *must_come)
{
    const struct collective *collective = link->collective;
    const struct message *message =
        link->probed ? matching_peek(&stage->replay->matching, link->probed) : link->message;
    const struct arrival *arrival =
        message ? &message->sides[link->kind == WAIT_LATE_SENDER ? SIDE_SEND : SIDE_RECEIVE] : NULL;
    *must_come = link->kind == WAIT_LATE_SENDER && (message || link->probed);
    if (collective && link->kind == WAIT_LATE_BROADCAST) {
        *must_come = true;
        arrival = &collective->root;
    } else if (collective) {
        bool whole = collective->entered >= collective->place->members && !collective->has_gaps;
        *must_come = link->needs_all;
        arrival = whole || !stage->replay->has_gaps ? &collective->latest : NULL;
        arrival = whole || !link->needs_all || stage->tolerance_ns == 0 ? arrival : NULL;
    }
    return arrival && arrival->strand ? arrival : NULL;
}

static uint64_t pair_of(const struct strand *own, const struct strand *other)
{
    return (uint64_t)own->rank << 32 | (uint64_t)other->rank;
}

static int64_t met_before(struct meetings meetings, int64_t arrival_ns)
{
    return meetings.last_ns < arrival_ns ? meetings.last_ns : meetings.before_ns;
}

static int64_t in_step_since(const struct stage *stage, const struct strand *own,
                             const struct strand *other, const struct link *link,
                             int64_t arrival_ns)
{
    uint64_t pair = pair_of(own, other);
    struct meetings here = link->membership
                               ? link->membership->left
                               : (struct meetings){(int64_t)map_get(&stage->last_met, pair) - 1,
                                                   (int64_t)map_get(&stage->met_before, pair) - 1};
    int64_t with_all_ns = met_before(stage->ranks[own->rank].in_step, arrival_ns),
            here_ns = met_before(here, arrival_ns);
    return here_ns > with_all_ns ? here_ns : with_all_ns;
}

static void charge_wait(struct stage *stage, struct player *player, const struct link *link,
                        const struct arrival *late, int64_t start_ns)
{
    struct strand *strand = &player->strand;
    struct spell causes[CAUSES_PASSED_ON];
    struct stretch_of theirs = {&late->strand->history,
                                in_step_since(stage, late->strand, strand, link, late->ns),
                                late->ns};
    struct stretch_of ours = {&strand->history,
                              in_step_since(stage, strand, late->strand, link, start_ns), start_ns};
    int found = history_blame(&stage->replay->paths, theirs, ours, late->ns - start_ns,
                              path_of(stage, player)->in_scope, causes);
    for (int i = 0; i < found; i++)
        history_add(&strand->history,
                    (struct spell){start_ns, late->ns, causes[i].ns, causes[i].activity, true});
    struct chain *chain = chain_keep(late->chain);
    chain_release(strand->chain);
    strand->chain = chain;
    if (stage->observer->on_wait)
        stage->observer->on_wait(stage->observer->context, strand->rank,
                                 moment_of(late->strand, late->ns));
}

static void tell_of_message(const struct stage *stage, const struct strand *strand,
                            const struct message *message)
{
    const struct arrival *sender = &message->sides[SIDE_SEND];
    if (sender->strand)
        stage->observer->on_message(stage->observer->context,
                                    &(struct passage){moment_of(sender->strand, sender->ns),
                                                      moment_of(strand, strand->call.end_ns),
                                                      message->bytes, message->tag,
                                                      sender->ns - strand->call.start_ns});
}

static void put_clock_forward(struct stage *stage, struct strand *strand, int64_t by_ns)
{
    struct replay *replay = stage->replay;
    *strand->shift_ns += by_ns;
    strand->call.end_ns += by_ns;
    replay->corrections++;
    replay->largest_correction_ns =
        by_ns > replay->largest_correction_ns ? by_ns : replay->largest_correction_ns;
}

static void note_polls(struct stage *stage, struct player *player)
{
    struct strand *strand = &player->strand;
    const struct event *call = &strand->call;
    int64_t span_ns = call->end_ns - call->start_ns,
            in_mpi_ns = (int64_t)(path_of(stage, player)->call_ns * (double)call->calls);
    in_mpi_ns = call->calls > 1 && in_mpi_ns < span_ns ? in_mpi_ns : span_ns;
    bool spins = call->calls > 1 && span_ns / call->calls < LONGEST_SPIN_STEP_NS;
    sums_of(stage, player)->wait_ns[WAIT_POLLING] += spins ? span_ns : in_mpi_ns;
    strand->ideal_ns += span_ns - in_mpi_ns;
    int32_t caller = path_of(stage, player)->parent;
    if (!spins)
        strand_spend(strand,
                     caller < 0 ? activity_of((int32_t)call->node, true)
                                : activity_of(caller, false),
                     call->start_ns, call->end_ns, span_ns - in_mpi_ns);
    if (spins && !player->spin_ns)
        player->spin_start_ns = call->start_ns;
    player->spin_ns = spins || call->calls == 1 ? player->spin_ns + (spins ? span_ns : 0) : 0;
}

/* mpi4py's lowercase calls receive through a matched probe, or send a size and then the pickle. */
static void note_habits(struct stage *stage, struct player *player)
{
    const struct path *path = path_of(stage, player);
    int64_t ns = player->strand.call.end_ns - player->strand.call.start_ns;
    if (player->messages && player->bytes <= TINY_BYTES * player->messages) {
        struct call_sums *sums = sums_of(stage, player);
        sums->tiny_messages += player->messages;
        sums->tiny_ns += ns < LONGEST_TINY_NS ? ns : LONGEST_TINY_NS;
    }
    bool follows_size = !player->messages && player->last_bytes &&
                        player->last_bytes <= (int64_t)sizeof(int64_t) * stage->rank_count;
    if (player->bytes >= LARGE_BYTES && path->site >= 0 && path->site == player->last_site &&
        (player->receives_probed || follows_size))
        sums_of(stage, player)->pickled_bytes += player->bytes;
    player->last_site = path->site;
    player->last_bytes = player->messages ? 0 : player->bytes;
    player->receives_probed = path->probes;
}

static void note_meeting(struct meetings *meetings, const struct strand *strand)
{
    *meetings =
        (struct meetings){strand->call.end_ns, met_before(*meetings, strand->call.start_ns)};
}

static void note_pair(struct stage *stage, uint64_t pair, int64_t arrival_ns, int64_t met_ns)
{
    uint64_t last = map_get(&stage->last_met, pair);
    if (last && (int64_t)last <= arrival_ns)
        map_put(&stage->met_before, pair, last);
    map_put(&stage->last_met, pair, (uint64_t)met_ns + 1);
}

static void note_in_step(struct stage *stage, struct player *player, const struct link *link,
                         const struct arrival *other)
{
    struct strand *strand = &player->strand;
    if (link->membership && link->needs_all) {
        note_meeting(&link->membership->left, strand);
        if (link->membership->place->members < stage->rank_count || !strand->is_main)
            return;
        note_meeting(&stage->ranks[strand->rank].in_step, strand);
        if (path_of(stage, player)->in_scope)
            stage->out_of_memory |= !rounds_add(&stage->replay->rounds.items[0], strand->rank,
                                                strand->useful_ns - player->round_useful_ns, true);
        player->round_useful_ns = strand->useful_ns;
    } else if (link->membership && other && other->ns > strand->call.start_ns) {
        note_meeting(&link->membership->left, strand);
    } else if (other && !link->membership &&
               (link->kind == WAIT_LATE_SENDER || other->ns > strand->call.start_ns)) {
        note_pair(stage, pair_of(strand, other->strand), strand->call.start_ns,
                  strand->call.end_ns);
        note_pair(stage, pair_of(other->strand, strand), other->ns, other->ns);
    }
}

bool calls_leave(struct stage *stage, struct player *player, int64_t now_ns)
{
    struct strand *strand = &player->strand;
    const struct event *call = &strand->call;
    const struct path *path = path_of(stage, player);
    const struct arrival *latest = NULL;
    const struct link *longest = NULL;
    int64_t ideal_ns = strand->ideal_ns;
    for (const struct link *link = player->links.items;
         link < player->links.items + player->links.count; link++) {
        bool must_come;
        const struct arrival *other = awaited(stage, link, &must_come);
        if (!other && must_come && now_ns < call->end_ns + stage->tolerance_ns)
            return false;
        if (!other || (other->ns > call->end_ns && !must_come))
            continue;
        ideal_ns = link->kind != WAIT_LATE_RECEIVER && other->ideal_ns > ideal_ns ? other->ideal_ns
                                                                                  : ideal_ns;
        if (!latest || other->ns > latest->ns) {
            latest = other;
            longest = link;
        }
    }
    if (latest && latest->ns > call->end_ns)
        put_clock_forward(stage, strand, latest->ns - call->end_ns);
    strand->ideal_ns = ideal_ns;

    int64_t busy_from_ns = call->start_ns;
    if (path->class == PATH_MPI_TESTING && !call->operations) {
        note_polls(stage, player);
        busy_from_ns = call->end_ns;
    } else {
        int64_t waiting_from_ns = player->spin_ns                   ? player->spin_start_ns
                                  : path->class == PATH_MPI_TESTING ? INT64_MAX
                                                                    : call->start_ns;
        if (latest && latest->ns > waiting_from_ns && strand->has_started)
            charge_wait(stage, player, longest, latest, waiting_from_ns);
        if (latest && latest->ns > call->start_ns && path->class == PATH_MPI_WAITING) {
            sums_of(stage, player)->wait_ns[longest->kind] += latest->ns - call->start_ns;
            busy_from_ns = latest->ns;
        }
        player->spin_ns = 0;
        note_habits(stage, player);
    }
    strand_spend(strand, activity_of((int32_t)call->node, false), busy_from_ns, call->end_ns,
                 call->end_ns - busy_from_ns);
    for (int32_t region = path->region; region >= 0;
         region = stage->replay->paths.list.items[region].region)
        stage->replay->paths.list.items[region].region_mpi_ns += call->end_ns - call->start_ns;
    for (struct link *link = player->links.items; link < player->links.items + player->links.count;
         link++) {
        if (stage->observer->on_message && link->message && link->kind == WAIT_LATE_SENDER &&
            !path->probes)
            tell_of_message(stage, strand, link->message);
        note_in_step(stage, player, link, awaited(stage, link, &(bool){false}));
        release_link(stage, link);
    }
    player->links.count = 0;
    strand->now_ns = call->end_ns;
    strand->has_started |= path->starts_mpi;
    return true;
}
