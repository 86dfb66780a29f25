/*
 * These tests run the replay on planted traces whose answers are known. Every trace is also
 * replayed with its ranks in reverse and shared among each number of processes, and must give the
 * same results. So no two ranks may tie for the end of the critical path, which would go to the
 * higher rank.
 */
#include "analysis/waits/waits.h"
#include "tests/unit/check.h"
#include "tests/unit/forked_group.h"
#include "tests/unit/planted_trace.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

static char trace_path[] = "test-replay-XXXXXX";

/* Times are in milliseconds. The struct has no padding, so two results can be compared as bytes. */
static struct results {
    int64_t all_waits;
    int64_t waits[WAIT_KIND_COUNT][MOST_RANKS];
    int64_t all_blame;
    int64_t blame[MOST_RANKS][PLANTED_FUNCTIONS];
    int64_t all_critical;
    int64_t critical[MOST_RANKS][PLANTED_FUNCTIONS];
    int64_t ideal;
    int64_t largest_correction;
    struct replay_counts counts;
    struct imbalance {
        int64_t rounds;
        int64_t by_round;
        int64_t in_total;
        int64_t changes;
    } between_collectives, in_steps;
} found;

static int64_t ms_of(double seconds)
{
    return llround(seconds * 1000);
}

static struct imbalance imbalance_of(const struct rounds *rounds)
{
    return (struct imbalance){.rounds = rounds->count,
                              .by_round = llround(rounds->imbalance_ns / MS),
                              .in_total = llround(round_imbalance_ns(&rounds->total) / MS),
                              .changes = rounds->changes};
}

static struct results results_of(const struct waits *waits, bool reversed)
{
    const struct replay *replay = &waits->replay;
    int last = planted_ranks() - 1;
    struct results results = {.all_waits = ms_of(waits->total_s),
                              .all_critical = ms_of(waits->critical_s),
                              .ideal = replay->ideal_ns / MS,
                              .largest_correction = replay->largest_correction_ns / MS,
                              .counts = replay->counts,
                              .between_collectives = imbalance_of(&replay->rounds.items[0]),
                              .in_steps = imbalance_of(&replay->rounds.items[1])};
    for (size_t i = 0; i < waits->sites.count; i++)
        for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
            for (int rank = 0; rank <= last && waits->sites.items[i].wait_s[kind]; rank++)
                results.waits[kind][reversed ? last - rank : rank] +=
                    ms_of(waits->sites.items[i].wait_s[kind][rank]);
    for (size_t i = 0; i < waits->causes.count; i++) {
        const struct cause *cause = &waits->causes.items[i];
        int rank = reversed ? last - cause->rank : cause->rank;
        results.all_blame += results.blame[rank][cause->function->id] = ms_of(cause->wait_s);
        results.critical[rank][cause->function->id] = ms_of(cause->critical_s);
    }
    return results;
}

static struct results replay_with(int processes, bool reversed)
{
    struct process_group group = forked_group_start(processes);
    struct trace trace;
    struct profile profile = {0};
    struct waits waits = {0};
    bool well = trace_open(&trace, trace_path) &&
                profile_compute(&profile, &trace, (struct profile_scope){0}) &&
                waits_compute(&waits, &profile, &group, &(struct replay_observer){0}, 0);
    struct results results = {0};
    if (well)
        results = results_of(&waits, reversed);
    if (!well)
        fprintf(stderr, "%s\n", trace.failure.text);
    waits_free(&waits);
    profile_free(&profile);
    trace_close(&trace);
    CHECK(forked_group_end(&group, well));
    return results;
}

/* Fills `found`. With one process more than there are ranks, some process has none. */
static void replay(void)
{
    for (int reversed = 0; reversed < 2; reversed++) {
        planted_trace_write(trace_path, reversed);
        for (int processes = 1; processes <= planted_ranks() + 1; processes++) {
            struct results results = replay_with(processes, reversed);
            if (processes == 1 && !reversed)
                found = results;
            CHECK(memcmp(&results, &found, sizeof found) == 0);
        }
    }
}

/*
 * Plants an MPI call with one operation. The rest of the arguments are further fields of the
 * operation.
 */
#define CALL(rank, end_ms, operation_kind, ...) \
    (plant_call(rank, BLOCKING, end_ms), \
     plant_operation(rank, (struct operation){.kind = OPERATION_##operation_kind, __VA_ARGS__}))

static void late_sender(void)
{
    plant_ranks(2);
    plant_call(0, SOLVE, 30);
    CALL(0, 31, SEND, .peer = 1, .bytes = 800);
    plant_call(1, SOLVE, 10);
    CALL(1, 32, RECEIVE, .peer = 0, .bytes = 800);
    replay();
    CHECK(found.waits[WAIT_LATE_SENDER][1] == 20 && found.all_waits == 20);
    CHECK(found.blame[0][SOLVE] == 20 && found.all_blame == 20);
    CHECK(found.counts.messages == 1 && found.counts.unmatched_messages == 0);
    CHECK(found.counts.sizes[10] == 1 && found.counts.size_bytes[10] == 800);
}

static void late_receiver_holds_up_only_a_send_that_blocks(void)
{
    plant_ranks(2);
    CALL(0, 1, SEND, .peer = 1);
    CALL(0, 42, SEND, .peer = 1);
    plant_call(1, OUTPUT, 39);
    CALL(1, 40, RECEIVE, .peer = 0);
    CALL(1, 43, RECEIVE, .peer = 0);
    replay();
    CHECK(found.waits[WAIT_LATE_RECEIVER][0] == 39 && found.all_waits == 39);
}

/* Rank 0 sends `first` at 10 ms and a plain message at 30 ms. */
static void plant_two_sends(struct operation first)
{
    plant_ranks(2);
    plant_call(0, SOLVE, 10);
    plant_call(0, BLOCKING, 10);
    plant_operation(0, first);
    plant_call(0, SOLVE, 30);
    CALL(0, 30, SEND, .peer = 1);
}

static void messages_match_only_within_their_channel(void)
{
    for (int by_tag = 0; by_tag < 2; by_tag++) {
        int64_t communicator = by_tag ? WORLD : DUPLICATE;
        int64_t tag = by_tag ? 7 : 0;
        plant_two_sends((struct operation){
            .kind = OPERATION_SEND, .communicator = communicator, .peer = 1, .tag = tag});
        CALL(1, 31, RECEIVE, .peer = 0);
        CALL(1, 32, RECEIVE, .communicator = communicator, .peer = 0, .tag = tag);
        replay();
        CHECK(found.waits[WAIT_LATE_SENDER][1] == 30 && found.counts.messages == 2);
    }
}

static void receives_match_in_the_order_of_posting(void)
{
    plant_two_sends((struct operation){.kind = OPERATION_SEND, .communicator = WORLD, .peer = 1});
    CALL(1, 0, POST_RECEIVE, .peer = 0, .request = 1);
    CALL(1, 0, POST_RECEIVE, .peer = 0, .request = 2);
    CALL(1, 31, RECEIVE, .peer = 0, .request = 2);
    CALL(1, 32, RECEIVE, .peer = 0, .request = 1);
    replay();
    CHECK(found.waits[WAIT_LATE_SENDER][1] == 30 && found.counts.messages == 2);
}

/* Neither another call's correlation id nor an unknown operation ends the request. */
static void wildcard_keeps_its_place_in_the_order(void)
{
    plant_two_sends((struct operation){.kind = OPERATION_SEND, .communicator = WORLD, .peer = 1});
    CALL(1, 0, POST_RECEIVE, .peer = PEER_ANY, .tag = TAG_ANY, .request = 1);
    plant_operation(1, (struct operation){.kind = OPERATION_KIND_END + 5, .tag = 9, .request = 1});
    plant_call(1, DGEMM, 5);
    plant_operation(1, (struct operation){.kind = OPERATION_DONE, .tag = 9, .request = 1});
    CALL(1, 31, RECEIVE, .peer = 0);
    CALL(1, 32, RECEIVE, .peer = 0, .request = 1);
    replay();
    CHECK(found.waits[WAIT_LATE_SENDER][1] == 25);
    CHECK(found.counts.messages == 2 && found.counts.unmatched_messages == 0);
}

static void cancelled_receive_takes_no_message(void)
{
    plant_two_sends((struct operation){.kind = OPERATION_SEND, .communicator = WORLD, .peer = 1});
    CALL(1, 0, POST_RECEIVE, .peer = 0, .request = 1);
    plant_call(1, CANCEL, 0);
    CALL(1, 0, CANCELLED, .request = 1);
    CALL(1, 15, RECEIVE, .peer = 0);
    CALL(1, 31, RECEIVE, .peer = 0);
    replay();
    CHECK(found.waits[WAIT_LATE_SENDER][1] == 10 + 15 && found.counts.unmatched_messages == 0);
}

static void skipped_messages_keep_the_order_and_are_in_no_wait(void)
{
    plant_two_sends((struct operation){
        .kind = OPERATION_SKIPPED_SENDS, .communicator = WORLD, .peer = 1, .bytes = 2});
    CALL(1, 11, RECEIVE, .peer = 0);
    CALL(1, 12, RECEIVE, .peer = 0);
    CALL(1, 31, RECEIVE, .peer = 0);
    replay();
    CHECK(found.waits[WAIT_LATE_SENDER][1] == 18 && found.all_waits == 18);
    CHECK(found.counts.messages == 1 && found.counts.unmatched_messages == 2);
}

static void clock_is_put_forward_if_a_receive_ends_before_its_send(void)
{
    plant_ranks(2);
    plant_call(0, SOLVE, 30);
    CALL(0, 30, SEND, .peer = 1);
    CALL(1, 28, RECEIVE, .peer = 0);
    plant_call(1, SOLVE, 40);
    plant_clock_error(2);
    replay();
    CHECK(found.counts.corrections == 1 && found.largest_correction == 2);
    CHECK(found.waits[WAIT_LATE_SENDER][1] == 30);
}

static void test_that_finds_nothing_is_polling(void)
{
    plant_ranks(1);
    plant_call(0, TEST, 3);
    replay();
    CHECK(found.waits[WAIT_POLLING][0] == 3 && found.all_waits == 3);
}

/* Rank r enters at 10 (r + 1) ms. Rank 1 is the root, if there is one. */
static void replay_collective(enum planted_function function, enum operation_kind kind,
                              const int64_t end_ms[3])
{
    plant_ranks(3);
    for (int rank = 0; rank < 3; rank++) {
        plant_call(rank, SOLVE, 10 * (rank + 1));
        plant_call(rank, function, end_ms[rank]);
        plant_operation(
            rank, (struct operation){.kind = kind, .communicator = WORLD, .peer = 1, .bytes = 8});
    }
    replay();
    CHECK(found.counts.collectives == 1 && found.counts.unmatched_collectives == 0);
}

static void collectives_wait_for_those_they_need(void)
{
    const int64_t *at_collective = found.waits[WAIT_AT_COLLECTIVE];
    for (int is_barrier = 0; is_barrier < 2; is_barrier++) {
        replay_collective(BLOCKING, is_barrier ? OPERATION_BARRIER : OPERATION_ALL_TO_ALL,
                          (int64_t[]){31, 32, 33});
        CHECK(at_collective[0] == 20 && at_collective[1] == 10 && found.all_waits == 30);
        CHECK(found.blame[2][SOLVE] == 30);
    }
    replay_collective(BLOCKING, OPERATION_ONE_TO_ALL, (int64_t[]){32, 21, 31});
    CHECK(found.waits[WAIT_LATE_BROADCAST][0] == 10 && found.all_waits == 10);
    CHECK(found.blame[1][SOLVE] == 10);

    replay_collective(BLOCKING, OPERATION_ALL_TO_ONE, (int64_t[]){33, 32, 31});
    CHECK(found.waits[WAIT_EARLY_REDUCE][1] == 10 && found.all_waits == 10);
    CHECK(found.blame[2][SOLVE] == 10);

    /* Rank 0 leaves before rank 2 enters, so it can have waited only for rank 1. */
    replay_collective(ALLTOALLV, OPERATION_ALL_TO_ALL, (int64_t[]){21, 31, 32});
    CHECK(at_collective[0] == 10 && at_collective[1] == 10 && found.all_waits == 20);
}

static void skipped_collective_keeps_the_order_and_is_in_no_wait(void)
{
    plant_ranks(2);
    plant_call(0, SOLVE, 30);
    CALL(0, 31, SKIPPED_COLLECTIVES, .bytes = 1);
    plant_operation(0, (struct operation){.kind = OPERATION_BARRIER});
    CALL(1, 10, BARRIER, .communicator = WORLD);
    CALL(1, 32, BARRIER, .communicator = WORLD);
    replay();
    CHECK(found.waits[WAIT_AT_COLLECTIVE][1] == 20 && found.all_waits == 20);
    CHECK(found.counts.collectives == 1 && found.counts.unmatched_collectives == 1);
}

static void blame_goes_to_what_the_latecomer_did_more_of(void)
{
    plant_ranks(2);
    plant_call(0, SOLVE, 20);
    plant_call(0, ASSEMBLE, 50);
    plant_call(0, OUTPUT, 60);
    CALL(0, 60, SEND, .peer = 1);
    plant_call(1, SOLVE, 20);
    CALL(1, 61, RECEIVE, .peer = 0);
    replay();
    CHECK(found.blame[0][ASSEMBLE] == 30 && found.blame[0][OUTPUT] == 10 && found.all_blame == 40);
}

static void blame_reaches_back_only_to_the_last_synchronisation(void)
{
    plant_ranks(2);
    plant_call(0, ASSEMBLE, 30);
    CALL(0, 30, BARRIER, .communicator = WORLD);
    plant_call(0, OUTPUT, 35);
    CALL(0, 35, SEND, .peer = 1);
    plant_call(1, SOLVE, 10);
    CALL(1, 30, BARRIER, .communicator = WORLD);
    CALL(1, 36, RECEIVE, .peer = 0);
    replay();
    CHECK(found.blame[0][ASSEMBLE] == 20 && found.blame[0][OUTPUT] == 5 && found.all_blame == 25);
}

static void blame_passes_through_a_rank_that_waited(void)
{
    plant_ranks(3);
    plant_call(0, OUTPUT, 50);
    CALL(0, 50, SEND, .peer = 1);
    CALL(1, 50, RECEIVE, .peer = 0);
    plant_call(1, SOLVE, 55);
    CALL(1, 55, SEND, .peer = 2);
    CALL(2, 56, RECEIVE, .peer = 1);
    replay();
    CHECK(found.blame[0][OUTPUT] == 100 && found.blame[1][SOLVE] == 5 && found.all_blame == 105);
}

/* The path ends at the last entry into MPI_Finalize, although rank 1 runs on for longer. */
static void critical_path_crosses_to_the_latecomer(void)
{
    plant_ranks(2);
    plant_call(0, ASSEMBLE, 30);
    CALL(0, 30, SEND, .peer = 1);
    CALL(0, 55, RECEIVE, .peer = 1);
    plant_call(0, OUTPUT, 60);
    plant_call(0, FINALIZE, 61);
    plant_call(1, ASSEMBLE, 10);
    CALL(1, 32, RECEIVE, .peer = 0);
    plant_call(1, SOLVE, 52);
    CALL(1, 52, SEND, .peer = 0);
    plant_call(1, FINALIZE, 70);
    replay();
    CHECK(found.critical[0][ASSEMBLE] == 30 && found.critical[1][BLOCKING] == 2);
    CHECK(found.critical[1][SOLVE] == 20 && found.critical[0][BLOCKING] == 3);
    CHECK(found.critical[0][OUTPUT] == 5 && found.all_critical == 60);
    CHECK(found.ideal == 30 + 20 + 5);
}

static void load_that_moves_shows_by_round_and_not_in_total(void)
{
    plant_ranks(2);
    for (int round = 0; round < 4; round++) {
        for (int rank = 0; rank < 2; rank++) {
            plant_call(rank, SOLVE, 40 * round + (rank == round % 2 ? 30 : 10));
            CALL(rank, 40 * (round + 1), BARRIER, .communicator = WORLD);
            plant_step(rank);
        }
    }
    plant_call(0, FINALIZE, 161);
    replay();
    struct imbalance expected = {.rounds = 4, .by_round = 4 * 10, .in_total = 0, .changes = 3};
    CHECK(memcmp(&found.between_collectives, &expected, sizeof expected) == 0);
    CHECK(memcmp(&found.in_steps, &expected, sizeof expected) == 0);
}

/*
 * The run is long enough for histories to be merged, and for critical paths to be summed up and
 * swept.
 */
static void long_ring_loses_no_time(void)
{
    enum { STEPS = 2200 };
    int64_t now_ms[MOST_RANKS] = {0};
    int64_t sent_ms[MOST_RANKS];
    int64_t waits_ms[MOST_RANKS] = {0};
    int64_t end_ms = 0;
    uint64_t seed = 0;
    plant_ranks(MOST_RANKS);
    for (int step = 0; step < STEPS; step++) {
        for (int rank = 0; rank < MOST_RANKS; rank++) {
            seed = hash_add(seed, 1);
            sent_ms[rank] = now_ms[rank] + 1 + (int64_t)(seed % 50);
            plant_call(rank, step % 2 ? SOLVE : ASSEMBLE, sent_ms[rank]);
            CALL(rank, sent_ms[rank], SEND, .peer = (rank + 1) % MOST_RANKS);
        }
        for (int rank = 0; rank < MOST_RANKS; rank++) {
            int left = (rank + MOST_RANKS - 1) % MOST_RANKS;
            waits_ms[rank] += MAX(sent_ms[left] - sent_ms[rank], 0);
            now_ms[rank] = MAX(sent_ms[left], sent_ms[rank]) + 1;
            CALL(rank, now_ms[rank], RECEIVE, .peer = left);
            end_ms = MAX(end_ms, now_ms[rank]);
        }
    }
    plant_call(0, OUTPUT, end_ms + 1);
    plant_call(0, FINALIZE, end_ms + 2);
    replay();
    CHECK(memcmp(found.waits[WAIT_LATE_SENDER], waits_ms, sizeof waits_ms) == 0);
    CHECK(found.counts.messages == STEPS * MOST_RANKS && found.all_critical == end_ms + 1);
}

int main(void)
{
    CHECK(close(mkstemp(trace_path)) == 0);
    late_sender();
    late_receiver_holds_up_only_a_send_that_blocks();
    messages_match_only_within_their_channel();
    receives_match_in_the_order_of_posting();
    wildcard_keeps_its_place_in_the_order();
    cancelled_receive_takes_no_message();
    skipped_messages_keep_the_order_and_are_in_no_wait();
    clock_is_put_forward_if_a_receive_ends_before_its_send();
    test_that_finds_nothing_is_polling();
    collectives_wait_for_those_they_need();
    skipped_collective_keeps_the_order_and_is_in_no_wait();
    blame_goes_to_what_the_latecomer_did_more_of();
    blame_reaches_back_only_to_the_last_synchronisation();
    blame_passes_through_a_rank_that_waited();
    critical_path_crosses_to_the_latecomer();
    load_that_moves_shows_by_round_and_not_in_total();
    long_ring_loses_no_time();
    unlink(trace_path);
    return check_failures != 0;
}
