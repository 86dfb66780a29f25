/* Leaving a call: whom it waited for, for how long, and because of what. */
#include "analysis/replay/stage.h"

enum {
    TINY_BYTES = 256,
    LARGE_BYTES = 64 << 10,
    LONGEST_TINY_NS = 20000,
    LONGEST_SPIN_STEP_NS = 50000, /* polls further apart have work between them */
};

static struct call_sums *sums_of(struct stage *stage, const struct player *player)
{
    static struct call_sums nowhere;
    struct replay *replay = stage->replay;
    int64_t path = player->strand.call.node;
    if (!stage_path(stage, player)->in_scope)
        return &nowhere;
    uint64_t place = map_get(&stage->sums_by_path, (uint64_t)path);
    if (place)
        return &replay->sums.items[place - 1];
    stage->out_of_memory |= !ARRAY_PUSH(replay->sums, (struct call_sums){(int32_t)path}) ||
                            !map_put(&stage->sums_by_path, (uint64_t)path, replay->sums.count);
    return stage->out_of_memory ? &nowhere : &replay->sums.items[replay->sums.count - 1];
}

/*
 * Both set the link's `other` to the arrival that it waited for, if there is one before `limit_ns`.
 * While there yet may be, they return the list to sleep on.
 */
static struct turn **find_peer(struct stage *stage, struct link *link, int64_t limit_ns)
{
    const struct message *message =
        link->probed ? channels_peek(&stage->channels, link->probed) : link->message;
    const struct arrival *arrival =
        link->collective ? &link->collective->root
        : message ? &message->sides[link->kind == WAIT_LATE_SENDER ? SIDE_SEND : SIDE_RECEIVE]
                  : NULL;
    struct cast_rank *peer = &stage->ranks[link->peer];
    if (!arrival || !arrival->history)
        return peer->turn.due_ns < limit_ns ? &peer->sleepers : NULL;
    link->other = arrival->ns < limit_ns ? arrival : NULL;
    return NULL;
}

static struct turn **find_last_member(struct link *link, int64_t limit_ns, int64_t horizon_ns,
                                      bool gives_up)
{
    struct collective *collective = link->collective;
    bool is_complete = collective->entered >= collective->place->members;
    if (collective->has_gaps || (!collective->all.count && collective->latest.ns >= limit_ns))
        return NULL;
    if (!is_complete && horizon_ns < limit_ns && !gives_up)
        return &collective->sleepers;
    link->other = collective->all.count ? collective_last_before(collective, limit_ns)
                  : is_complete         ? &collective->latest
                                        : NULL;
    return NULL;
}

static struct turn **find_others(struct stage *stage, struct player *player, int64_t horizon_ns,
                                 bool gives_up)
{
    struct cast_rank *rank = &stage->ranks[player->strand.rank];
    struct turn **sleepers = NULL;
    rank->awaits_sure = false;
    for (struct link *link = player->links.items; link < player->links.items + player->links.count;
         link++) {
        int64_t limit_ns =
            player->strand.call.end_ns + (link->must_come ? stage->tolerance_ns + 1 : 0);
        link->other = NULL;
        struct turn **open = link->peer >= 0 ? find_peer(stage, link, limit_ns)
                             : link->collective
                                 ? find_last_member(link, limit_ns, horizon_ns, gives_up)
                                 : NULL;
        rank->awaits_sure |= open && link->must_come;
        sleepers = open ? open : sleepers;
    }
    return gives_up ? NULL : sleepers;
}

static int64_t ideal_ns_of(const struct link *link)
{
    return link->collective && link->other == &link->collective->latest ? link->collective->ideal_ns
                                                                        : link->other->ideal_ns;
}

static void charge_wait(struct stage *stage, struct player *player, const struct link *link,
                        int64_t start_ns)
{
    struct strand *strand = &player->strand;
    struct paths *paths = &stage->replay->paths;
    const struct arrival *late = link->other;
    int64_t since_ns = stage_in_step_ns(&stage->ranks[strand->rank], link->membership, link->peer);
    since_ns = late->in_step_ns > since_ns ? late->in_step_ns : since_ns;
    struct spell causes[CAUSES_PASSED_ON];
    int found = history_blame(
        paths, (struct stretch_of){late->history->spells, (int)late->spells, since_ns, late->ns},
        (struct stretch_of){strand->history->spells, strand->history->count, since_ns, start_ns},
        late->ns - start_ns, stage_path(stage, player)->in_scope, causes);
    for (int i = 0; i < found; i++)
        paths->out_of_memory |= !history_add(
            &strand->history, (struct spell){start_ns, late->ns, causes[i].ns, causes[i].activity,
                                             (uint64_t)causes[i].activity});
    chain_release(strand->chain);
    trail_release(strand->trail);
    strand->chain = chain_keep(late->chain);
    strand->trail = trail_keep(late->trail);
    if (stage->observer->on_wait)
        stage->observer->on_wait(stage->observer->context, strand->rank, arrival_moment(late));
}

static void tell_of_message(const struct stage *stage, const struct strand *strand,
                            const struct link *link)
{
    struct flow_event flow = {
        arrival_moment(link->other),
        {strand->rank, strand->thread, strand->call.end_ns - *strand->shift_ns},
        link->message->bytes,
        link->message->tag,
        link->other->ns - strand->call.start_ns};
    stage->observer->on_message(stage->observer->context, &flow);
}

static void put_clock_forward(struct stage *stage, struct strand *strand, int64_t by_ns)
{
    struct replay *replay = stage->replay;
    *strand->shift_ns += by_ns;
    strand->call.end_ns += by_ns;
    replay->counts.corrections++;
    replay->largest_correction_ns =
        by_ns > replay->largest_correction_ns ? by_ns : replay->largest_correction_ns;
}

static void note_polls(struct stage *stage, struct player *player)
{
    struct strand *strand = &player->strand;
    const struct event *call = &strand->call;
    int64_t span_ns = call->end_ns - call->start_ns,
            in_mpi_ns = (int64_t)(stage_path(stage, player)->call_ns * (double)call->calls);
    in_mpi_ns = call->calls > 1 && in_mpi_ns < span_ns ? in_mpi_ns : span_ns;
    bool spins = call->calls > 1 && span_ns / call->calls < LONGEST_SPIN_STEP_NS;
    sums_of(stage, player)->wait_ns[WAIT_POLLING] += spins ? span_ns : in_mpi_ns;
    strand->ideal_ns += span_ns - in_mpi_ns;
    int32_t caller = stage_path(stage, player)->parent;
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
    const struct path *path = stage_path(stage, player);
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

/* Two ranks are in step at the moment when one stops waiting for the other. */
static void note_in_step(struct stage *stage, struct player *player, const struct link *link)
{
    const struct strand *strand = &player->strand;
    struct cast_rank *rank = &stage->ranks[strand->rank];
    if (!link->meets_all && (!link->other || link->other->ns <= strand->call.start_ns))
        return;
    int64_t met_ns = link->other ? link->other->ns : strand->call.end_ns;
    if (link->membership)
        link->membership->met_ns = met_ns;
    else if (met_ns > 0)
        stage->out_of_memory |= !map_put(&rank->met, (uint64_t)link->peer, (uint64_t)met_ns);
    if (!link->meets_all || !link->membership ||
        link->membership->place->members < stage->rank_count || !strand->is_main)
        return;
    rank->in_step_ns = met_ns;
    if (stage_path(stage, player)->in_scope && rank->is_chosen)
        stage->out_of_memory |= !rounds_add(&stage->replay->rounds.items[0], strand->rank,
                                            strand->useful_ns - player->round_useful_ns, true);
    player->round_useful_ns = strand->useful_ns;
}

/* Returns when the waiting ended, or when the call began. */
static int64_t note_wait(struct stage *stage, struct player *player)
{
    struct strand *strand = &player->strand;
    const struct link *last = NULL;
    for (const struct link *link = player->links.items;
         link < player->links.items + player->links.count; link++) {
        if (link->other && link->kind != WAIT_LATE_RECEIVER && ideal_ns_of(link) > strand->ideal_ns)
            strand->ideal_ns = ideal_ns_of(link);
        last = link->other && (!last || link->other->ns > last->other->ns) ? link : last;
    }
    int64_t start_ns = strand->call.start_ns;
    if (!last)
        return start_ns;
    int64_t arrival_ns = last->other->ns;
    bool blocks = stage_path(stage, player)->class == PATH_MPI_WAITING;
    int64_t waiting_from_ns = player->spin_ns ? player->spin_start_ns
                              : blocks        ? start_ns
                                              : INT64_MAX;
    if (arrival_ns > strand->call.end_ns)
        put_clock_forward(stage, strand, arrival_ns - strand->call.end_ns);
    if (arrival_ns > waiting_from_ns && strand->has_started)
        charge_wait(stage, player, last, waiting_from_ns);
    if (arrival_ns <= start_ns || !blocks)
        return start_ns;
    sums_of(stage, player)->wait_ns[last->kind] += arrival_ns - start_ns;
    return arrival_ns;
}

struct turn **calls_leave(struct stage *stage, struct player *player, int64_t horizon_ns,
                          bool gives_up)
{
    struct turn **sleepers = find_others(stage, player, horizon_ns, gives_up);
    if (sleepers)
        return sleepers;
    struct strand *strand = &player->strand;
    const struct event *call = &strand->call;
    const struct path *path = stage_path(stage, player);
    if (path->class == PATH_MPI_TESTING && !call->operations) {
        note_polls(stage, player);
    } else {
        int64_t busy_from_ns = note_wait(stage, player);
        player->spin_ns = 0;
        note_habits(stage, player);
        strand_spend(strand, activity_of((int32_t)call->node, false), busy_from_ns, call->end_ns,
                     call->end_ns - busy_from_ns);
    }
    for (int32_t region = path->region; region >= 0;
         region = stage->replay->paths.list.items[region].region)
        stage->replay->paths.list.items[region].region_mpi_ns += call->end_ns - call->start_ns;
    for (struct link *link = player->links.items; link < player->links.items + player->links.count;
         link++) {
        if (stage->observer->on_message && link->other && link->message &&
            link->kind == WAIT_LATE_SENDER && !path->probes)
            tell_of_message(stage, strand, link);
        note_in_step(stage, player, link);
        stage_release_link(stage, link);
    }
    player->links.count = 0;
    strand->now_ns = call->end_ns;
    strand->has_started |= path->starts_mpi;
    return NULL;
}
