/*
 * The order of play. In each step every member moves its ranks on as far as it can, and then the
 * letters are delivered.
 */
#include "analysis/replay/letters.h"
#include "analysis/replay/stage.h"

enum {
    MOVES_IN_A_STEP = 1 << 13,
    MOVES_BETWEEN_REPORTS = 1 << 16,
    /* A member that holds more operations than this, and is ahead, lets the others catch up. */
    MOST_HELD = 1 << 14,
    MOST_HELD_A_RANK = 64,
};

struct play {
    struct stage stage;
    ARRAY(struct cast_rank *) moved; /* since the others were told */
    int64_t moves, moves_at_report, moves_at_stall;
    int64_t horizon_ns; /* no rank enters a further call before it */
};

struct frontier {
    int64_t rank, ns;
};

static bool is_alone(const struct stage *stage)
{
    return stage->post.team->size == 1;
}

static bool has_failed(const struct stage *stage)
{
    if (stage->out_of_memory || stage->post.out_of_memory || stage->trails.out_of_memory ||
        stage->channels.out_of_memory || stage->collectives.out_of_memory ||
        stage->replay->paths.out_of_memory)
        trace_out_of_memory(stage->profile->trace);
    return stage->profile->trace->failure.text[0];
}

static void await_call(struct player *player)
{
    bool has_more = strand_advance(&player->strand);
    player->inside = false;
    player->due_ns = !has_more                                 ? ENDED_NS
                     : player->strand.call.start_ns < ENDED_NS ? player->strand.call.start_ns
                                                               : ENDED_NS - 1;
    if (!has_more)
        strand_close(&player->strand);
}

/* At one moment, calls are entered before others are left. */
static bool comes_before(const struct player *a, const struct player *b)
{
    return a->due_ns != b->due_ns ? a->due_ns < b->due_ns : a->inside < b->inside;
}

/* Those after it are in order. */
static void put_in_order(struct cast_rank *rank, size_t place)
{
    struct player **players = rank->players.items, *moved = players[place];
    for (; place + 1 < rank->players.count && comes_before(players[place + 1], moved); place++)
        players[place] = players[place + 1];
    players[place] = moved;
}

ALWAYS_INLINE void note_move(struct play *play, struct cast_rank *rank)
{
    struct stage *stage = &play->stage;
    play->moves++;
    rank->turn.due_ns = rank->players.count ? rank->players.items[0]->due_ns : ENDED_NS;
    if (rank->turn.due_ns == ENDED_NS)
        cast_end_rank(stage, rank);
    schedule_wake(&stage->schedule, &rank->sleepers);
    if (!rank->has_moved && !is_alone(stage))
        stage->out_of_memory |= !(rank->has_moved = ARRAY_PUSH(play->moved, rank));
}

/* Moves the rank into or out of a call, or returns the list that it has to sleep on. */
ALWAYS_INLINE struct turn **move(struct play *play, struct cast_rank *rank, int64_t horizon_ns,
                                 bool gives_up)
{
    struct player *player = rank->players.items[0];
    if (player->inside) {
        struct turn **sleepers = calls_leave(&play->stage, player, horizon_ns, gives_up);
        if (sleepers)
            return sleepers;
        await_call(player);
    } else {
        calls_enter(&play->stage, player);
        player->inside = true;
        player->due_ns =
            player->strand.call.end_ns < ENDED_NS ? player->strand.call.end_ns : ENDED_NS - 1;
    }
    put_in_order(rank, 0);
    note_move(play, rank);
    return NULL;
}

static void begin(struct play *play)
{
    struct stage *stage = &play->stage;
    for (struct cast_rank *rank = stage->first_own; rank < stage->end_own; rank++) {
        for (size_t i = rank->players.count; i-- > 0;) {
            await_call(rank->players.items[i]);
            put_in_order(rank, i);
        }
        note_move(play, rank);
        if (rank->turn.due_ns != ENDED_NS)
            schedule_add(&stage->schedule, &rank->turn);
    }
}

static void move_on(struct play *play)
{
    struct schedule *schedule = &play->stage.schedule;
    bool sees_all = is_alone(&play->stage);
    int64_t end = play->moves + MOVES_IN_A_STEP;
    for (struct turn *turn; play->moves < end && (turn = schedule_first(schedule));) {
        struct turn **sleepers = move(
            play, (struct cast_rank *)turn,
            sees_all && !schedule->asleep ? schedule_second_ns(schedule) : play->horizon_ns, false);
        /* Entering never waits, so it is done while the rank is still in the cache. */
        if (!sleepers && turn->due_ns != ENDED_NS &&
            !((struct cast_rank *)turn)->players.items[0]->inside)
            move(play, (struct cast_rank *)turn, INT64_MIN, false);
        if (sleepers)
            schedule_put_first_to_sleep(schedule, sleepers);
        else if (turn->due_ns == ENDED_NS)
            schedule_remove_first(schedule);
        else
            schedule_defer_first(schedule);
    }
}

static void report_progress(struct play *play)
{
    const struct stage *stage = &play->stage;
    if (!stage->observer->progress || play->moves < play->moves_at_report + MOVES_BETWEEN_REPORTS)
        return;
    play->moves_at_report = play->moves;
    const int64_t *index = stage->profile->trace->index[TABLE_TIMELINE];
    int64_t left = 0;
    for (const struct cast_rank *rank = stage->first_own; rank < stage->end_own; rank++)
        for (size_t i = 0; i < rank->players.count; i++)
            left += rank->players.items[i]->strand.events.end_event -
                    rank->players.items[i]->strand.events.next_event;
    stage->observer->progress(1 - (double)left / (double)(index[stage->channels.end_rank] -
                                                          index[stage->channels.first_rank]));
}

static void hear(struct stage *stage, const struct letter *letter)
{
    if (letter->kind == LETTER_OFFER) {
        calls_hear_offer(stage, letter);
    } else if (letter->kind == LETTER_FRONTIER) {
        const struct frontier *frontier = (const struct frontier *)(letter + 1);
        stage->ranks[frontier->rank].turn.due_ns = frontier->ns;
        schedule_wake(&stage->schedule, &stage->ranks[frontier->rank].sleepers);
    } else if (letter->kind == LETTER_ROUND) {
        stage->out_of_memory |= !rounds_hear(stage->replay->rounds.items, letter);
    } else {
        collectives_hear(&stage->collectives, letter);
    }
}

static void exchange_letters(struct play *play)
{
    struct stage *stage = &play->stage;
    collectives_tell(&stage->collectives);
    for (size_t i = 0; i < stage->replay->rounds.count; i++)
        rounds_tell(&stage->replay->rounds.items[i], (int64_t)i, &stage->post);
    for (size_t i = 0; i < play->moved.count; i++) {
        struct cast_rank *rank = play->moved.items[i];
        POST_SEND(&stage->post, POST_OTHERS, LETTER_FRONTIER,
                  ((struct frontier){rank - stage->ranks, rank->turn.due_ns}));
        rank->has_moved = false;
    }
    play->moved.count = 0;
    post_deliver(&stage->post);
    for (const struct letter *letter; (letter = post_read(&stage->post));)
        hear(stage, letter);
}

static void wake_all(struct stage *stage)
{
    for (struct cast_rank *rank = stage->first_own; rank < stage->end_own; rank++)
        if (rank->turn.asleep_on)
            schedule_wake(&stage->schedule, rank->turn.asleep_on);
}

/*
 * Ranks wait for each other in a circle, through the errors of their clocks or for something that
 * was not recorded. The earliest go on without knowing; first those that may not have waited at
 * all.
 */
static void break_circle(struct play *play)
{
    struct stage *stage = &play->stage;
    int64_t any_unsure = 0;
    for (const struct cast_rank *rank = stage->first_own; rank < stage->end_own; rank++)
        any_unsure |=
            rank->turn.asleep_on && !rank->awaits_sure &&
            (uint64_t)(rank->turn.due_ns - play->horizon_ns) <= (uint64_t)stage->tolerance_ns;
    stage->post.team->reduce(stage->post.team, TEAM_MAX, &any_unsure, 1);
    wake_all(stage);
    struct turn *turn = stage->schedule.woken;
    stage->schedule.woken = NULL;
    for (struct turn *next; turn; turn = next) {
        struct cast_rank *rank = (struct cast_rank *)turn;
        next = turn->next;
        if (any_unsure ? !rank->awaits_sure && (uint64_t)(turn->due_ns - play->horizon_ns) <=
                                                   (uint64_t)stage->tolerance_ns
                       : turn->due_ns == play->horizon_ns)
            move(play, rank, play->horizon_ns, true);
        if (turn->due_ns != ENDED_NS)
            schedule_add(&stage->schedule, turn);
    }
}

/* No rank of any member can move. False if that is because all have ended. */
static bool end_stall(struct play *play, bool any_moved)
{
    struct stage *stage = &play->stage;
    play->horizon_ns = ENDED_NS;
    for (int64_t rank = 0; rank < stage->rank_count; rank++)
        if (stage->ranks[rank].turn.due_ns < play->horizon_ns)
            play->horizon_ns = stage->ranks[rank].turn.due_ns;
    play->moves_at_stall = play->moves;
    if (any_moved || play->horizon_ns == ENDED_NS)
        wake_all(stage);
    else
        break_circle(play);
    return play->horizon_ns != ENDED_NS;
}

static void play_through(struct play *play)
{
    enum { FAILED, MOVED, WANTS_SWEEP, EARLIEST, FIGURES };
    struct stage *stage = &play->stage;
    const struct team *team = stage->post.team;
    int64_t most_held = MOST_HELD + MOST_HELD_A_RANK * (stage->end_own - stage->first_own);
    for (begin(play);; report_progress(play)) {
        exchange_letters(play);
        const struct turn *first = schedule_first(&stage->schedule);
        int64_t due_ns = first ? first->due_ns : ENDED_NS;
        int64_t state[FIGURES] = {has_failed(stage), play->moves > play->moves_at_stall,
                                  trails_want_sweep(&stage->trails), ~due_ns};
        team->reduce(team, TEAM_MAX, state, FIGURES);
        bool stalls = ~state[EARLIEST] == ENDED_NS;
        if (!state[FAILED] && state[WANTS_SWEEP])
            trails_sweep(&stage->trails, &stage->post);
        if (state[FAILED] || (stalls && !end_stall(play, state[MOVED])))
            return;
        if (due_ns == ~state[EARLIEST] ||
            stage->channels.waiting + stage->collectives.open < most_held)
            move_on(play);
    }
}

bool replay_run(struct replay *replay, const struct profile *profile, const struct team *team,
                const struct replay_observer *observer)
{
    struct play play = {{replay, profile, observer, .post = {team}, .trails = {team}},
                        .horizon_ns = INT64_MIN};
    struct stage *stage = &play.stage;
    struct failure *failure = &profile->trace->failure;
    stage->collectives = (struct collectives){&stage->post, &stage->trails, &stage->schedule};
    if (team_agree(team, cast_open(stage), failure)) {
        collectives_share_places(&stage->collectives);
        play_through(&play);
    }
    if (team_agree(team, !has_failed(stage), failure))
        tally_share(stage);
    cast_close(stage);
    tally_count(stage);
    bool well = team_agree(team, !has_failed(stage), failure);
    trails_free(&stage->trails);
    post_free(&stage->post);
    free(play.moved.items);
    return well;
}

void replay_free(struct replay *replay)
{
    paths_free(&replay->paths);
    for (size_t i = 0; i < replay->rounds.count; i++)
        rounds_free(&replay->rounds.items[i]);
    free(replay->sums.items);
    free(replay->rounds.items);
}
