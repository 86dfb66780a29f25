#include "analysis/replay/rounds.h"

#include "analysis/replay/mailbox.h"

/* This holds one rank's present round, and the rank's time in the earlier rounds. */
struct share {
    int64_t number;
    int64_t ns;
    int64_t total_ns;
};

struct update {
    int64_t index;
    int64_t number; /* rounds count from 1; number 0 is the total */
    struct round part;
};

static void merge(struct round *round, struct round part)
{
    if (!round->members || part.max_ns > round->max_ns ||
        (part.max_ns == round->max_ns && part.slowest < round->slowest)) {
        round->max_ns = part.max_ns;
        round->slowest = part.slowest;
    }
    round->members += part.members;
    round->sum_ns += part.sum_ns;
}

static bool add_part(struct rounds *rounds, int64_t number, struct round part)
{
    struct round *round;
    if (!number)
        round = &rounds->total;
    else
        round = map_find_or_make(&rounds->open, (uint64_t)number, sizeof *round);
    if (round)
        merge(round, part);
    return round;
}

static void count_whole(struct rounds *rounds)
{
    for (;;) {
        struct round *round =
            (void *)(uintptr_t)map_get(&rounds->open, (uint64_t)rounds->count + 1);
        if (!round || round->members < rounds->members)
            return;
        rounds->imbalance_ns += round_imbalance_ns(round);
        if (rounds->count && round->slowest != rounds->last_slowest)
            rounds->changes++;
        rounds->count++;
        rounds->last_slowest = round->slowest;
        map_remove(&rounds->open, (uint64_t)rounds->count);
        free(round);
    }
}

static bool end_round(struct rounds *rounds, int64_t rank, struct share *share)
{
    if (!share->number || share->number > rounds->most)
        return true;
    share->total_ns += share->ns;
    return add_part(
        rounds, share->number,
        (struct round){.members = 1, .sum_ns = share->ns, .max_ns = share->ns, .slowest = rank});
}

bool rounds_add(struct rounds *rounds, int64_t rank, int64_t ns, bool begins)
{
    struct share *share = map_find_or_make(&rounds->shares, (uint64_t)rank, sizeof *share);
    if (!share || (begins && !end_round(rounds, rank, share)))
        return false;
    if (begins)
        share->ns = ns;
    else
        share->ns += ns;
    share->number += begins;
    return true;
}

void rounds_flush(struct rounds *rounds, int64_t index, struct mailbox *mailbox)
{
    if (mailbox->group->rank == 0) {
        count_whole(rounds);
        return;
    }
    for (size_t i = 0; i < rounds->open.capacity; i++) {
        struct map_entry entry = rounds->open.entries[i];
        if (entry.value)
            MAILBOX_SEND(mailbox, 0, PACKET_ROUND,
                         ((struct update){index, (int64_t)entry.key,
                                          *(struct round *)(uintptr_t)entry.value}));
    }
    map_free_with_blocks(&rounds->open);
}

bool rounds_receive(struct rounds *all, const struct packet *packet)
{
    const struct update *update = packet_contents(packet);
    struct rounds *rounds = &all[update->index];
    bool well = add_part(rounds, update->number, update->part);
    count_whole(rounds);
    return well;
}

bool rounds_finish(struct rounds *rounds, int64_t index, struct mailbox *mailbox)
{
    bool well = true;
    for (size_t i = 0; i < rounds->shares.capacity; i++) {
        struct share *share = (void *)(uintptr_t)rounds->shares.entries[i].value;
        int64_t rank = (int64_t)rounds->shares.entries[i].key;
        if (!share)
            continue;
        well &= end_round(rounds, rank, share);
        merge(&rounds->total, (struct round){.members = 1,
                                             .sum_ns = share->total_ns,
                                             .max_ns = share->total_ns,
                                             .slowest = rank});
    }
    rounds_flush(rounds, index, mailbox);
    if (mailbox->group->rank != 0 && rounds->total.members)
        MAILBOX_SEND(mailbox, 0, PACKET_ROUND, ((struct update){index, 0, rounds->total}));
    return well;
}

void rounds_free(struct rounds *rounds)
{
    map_free_with_blocks(&rounds->open);
    map_free_with_blocks(&rounds->shares);
}
