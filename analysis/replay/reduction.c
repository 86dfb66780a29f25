/* This file combines the processes' results at the end of a replay (steps.h). */
#include "analysis/replay/steps.h"

struct blame {
    int64_t activity;
    int64_t ns;
};

static int process_with(const struct replay_context *context, int64_t activity)
{
    const int64_t *first_nodes = context->profile->trace->index[TABLE_NODES];
    int64_t rank = 0;
    for (int64_t end = context->rank_count; end - rank > 1;) {
        int64_t middle = rank + (end - rank) / 2;
        if (first_nodes[middle] <= activity / 2)
            rank = middle;
        else
            end = middle;
    }
    return partition_process_of(&context->partition, rank);
}

/*
 * Takes over the arrival. An arrival at MPI_Finalize beats any other, and otherwise the later wins.
 */
static void consider_final(struct replay_context *context, int64_t *finalizes,
                           struct arrival arrival, int64_t it_finalizes)
{
    bool is_better = it_finalizes;
    if (it_finalizes == *finalizes)
        is_better = arrival_is_later(&arrival, &context->final_arrival);
    arrival_replace_if(is_better, &context->final_arrival, &arrival);
    *finalizes |= it_finalizes;
}

/* If no rank reached MPI_Finalize, the critical path ends on the thread that ran longest. */
static void find_own_final(struct replay_context *context, int64_t *finalizes)
{
    *finalizes = context->final_arrival.history != NULL;
    for (const struct replay_rank *rank = context->first_own; rank < context->end_own; rank++) {
        for (size_t i = 0; i < rank->locations.count; i++) {
            struct arrival arrival;
            cursor_arrive(&rank->locations.items[i]->cursor, ENDED_NS, &arrival);
            arrival.ns = rank->locations.items[i]->cursor.now_ns;
            consider_final(context, finalizes, arrival, false);
        }
    }
}

void reduce_results(struct replay_context *context)
{
    struct replay *replay = context->replay;
    struct mailbox *mailbox = &context->mailbox;
    const struct map *elsewhere = &replay->paths.blame_elsewhere;
    int64_t finalizes;
    find_own_final(context, &finalizes);
    mailbox_send(mailbox, TO_ALL_OTHERS, PACKET_FINAL_ARRIVAL, &finalizes, sizeof finalizes,
                 &context->final_arrival);
    for (size_t i = 0; i < elsewhere->capacity; i++) {
        struct blame blame = {(int64_t)elsewhere->entries[i].key,
                              (int64_t)elsewhere->entries[i].value};
        if (blame.ns)
            MAILBOX_SEND(mailbox, process_with(context, blame.activity), PACKET_BLAME, blame);
    }
    for (size_t i = 0; i < replay->rounds.count; i++)
        context->out_of_memory |= !rounds_finish(&replay->rounds.items[i], (int64_t)i, mailbox);
    mailbox_deliver(mailbox);
    for (const struct packet *packet; (packet = mailbox_read(mailbox));) {
        const struct blame *blame = packet_contents(packet);
        if (packet->kind == PACKET_BLAME)
            paths_blame(&replay->paths, blame->activity, blame->ns);
        else if (packet->kind == PACKET_FINAL_ARRIVAL)
            consider_final(context, &finalizes, mailbox_arrival(mailbox, packet, sizeof finalizes),
                           *(const int64_t *)packet_contents(packet));
        else
            context->out_of_memory |= !rounds_receive(replay->rounds.items, packet);
    }
    replay->last_arrival = arrival_moment(&context->final_arrival);
    critical_path_sum(context->final_arrival.critical_path, replay->paths.activities);
}
