/* The end of a replay: the members put together what each has found. */
#include "analysis/replay/letters.h"
#include "analysis/replay/stage.h"

struct blame {
    int64_t activity, ns;
};

static int member_with(const struct stage *stage, int64_t activity)
{
    const int64_t *first_nodes = stage->profile->trace->index[TABLE_NODES];
    int64_t rank = 0;
    for (int64_t end = stage->rank_count; end - rank > 1;) {
        int64_t middle = rank + (end - rank) / 2;
        *(first_nodes[middle] <= activity / 2 ? &rank : &end) = middle;
    }
    return stage->ranks[rank].member;
}

/* Takes over the arrival. */
static void consider_ending(struct stage *stage, int64_t *finalizes, struct arrival arrival,
                            int64_t it_finalizes)
{
    bool is_better =
        it_finalizes != *finalizes ? it_finalizes : arrival_is_later(&arrival, &stage->ending);
    arrival_release(is_better ? &stage->ending : &arrival);
    if (is_better) {
        stage->ending = arrival;
        *finalizes = it_finalizes;
    }
}

/* Where no rank reached MPI_Finalize, the critical path ends with the thread that went on longest.
 */
static void find_own_ending(struct stage *stage, int64_t *finalizes)
{
    *finalizes = stage->ending.history != NULL;
    for (const struct cast_rank *rank = stage->first_own; rank < stage->end_own; rank++) {
        for (size_t i = 0; i < rank->players.count; i++) {
            struct arrival arrival = arrival_of(&rank->players.items[i]->strand, ENDED_NS);
            arrival.ns = rank->players.items[i]->strand.now_ns;
            consider_ending(stage, finalizes, arrival, false);
        }
    }
}

void tally_share(struct stage *stage)
{
    struct replay *replay = stage->replay;
    struct post *post = &stage->post;
    const struct map *elsewhere = &replay->paths.blame_elsewhere;
    int64_t finalizes;
    find_own_ending(stage, &finalizes);
    arrival_send(post, &stage->trails, POST_OTHERS, LETTER_ENDING, &finalizes, sizeof finalizes,
                 &stage->ending);
    for (size_t i = 0; i < elsewhere->capacity; i++) {
        struct blame blame = {(int64_t)elsewhere->entries[i].key,
                              (int64_t)elsewhere->entries[i].value};
        if (blame.ns)
            POST_SEND(post, member_with(stage, blame.activity), LETTER_BLAME, blame);
    }
    for (size_t i = 0; i < replay->rounds.count; i++)
        stage->out_of_memory |= !rounds_finish(&replay->rounds.items[i], (int64_t)i, post);
    post_deliver(post);
    for (const struct letter *letter; (letter = post_read(post));) {
        const struct blame *blame = (const struct blame *)(letter + 1);
        if (letter->kind == LETTER_BLAME)
            paths_blame(&replay->paths, blame->activity, blame->ns);
        else if (letter->kind == LETTER_ENDING)
            consider_ending(stage, &finalizes,
                            arrival_receive(&stage->trails, letter, sizeof finalizes),
                            *(const int64_t *)(letter + 1));
        else
            stage->out_of_memory |= !rounds_hear(replay->rounds.items, letter);
    }
    replay->last_arrival = arrival_moment(&stage->ending);
    chain_sum(stage->ending.chain, replay->paths.activities);
}

void tally_count(struct stage *stage)
{
    struct replay *replay = stage->replay;
    const struct team *team = stage->post.team;
    replay->counts.messages = stage->channels.matched;
    replay->counts.unmatched_messages = stage->channels.unmatched;
    replay->counts.collectives = stage->collectives.matched;
    replay->counts.unmatched_collectives = stage->collectives.unmatched;
    team->reduce(team, TEAM_SUM, (int64_t *)&replay->counts,
                 sizeof replay->counts / sizeof(int64_t));
    team->reduce(team, TEAM_MAX, &replay->ideal_ns, 1);
    team->reduce(team, TEAM_MAX, &replay->largest_correction_ns, 1);
}
