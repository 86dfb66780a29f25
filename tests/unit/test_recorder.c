/* These tests check the recorder and its containers, with nothing but libc. */
#include "format/block.h"
#include "lib/communication/requests.h"
#include "lib/record/names/functions.h"
#include "lib/record/recorder.h"
#include "pyhooks/c_stack.h"
#include "tests/unit/check.h"

#include <errno.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, CALLS = 20000 };

static uint32_t function_named(const char *name)
{
    return functions_intern(FUNCTION_PYTHON, name, "unit.py", 1, "unit");
}

static struct spool_node *enter(const char *name)
{
    struct track *track = recorder_track();
    CHECK(call_tree_enter(track, function_named(name), NULL));
    return spool_at(track->top->node);
}

static void map_survives_removals(void)
{
    struct map map = {0};
    for (uint64_t key = 0; key < 1000; key++)
        CHECK(map_put(&map, key, key + 1));
    for (uint64_t key = 0; key < 1000; key += 3)
        map_remove(&map, key);
    for (uint64_t key = 0; key < 1000; key++)
        CHECK(map_get(&map, key) == (key % 3 ? key + 1 : 0));
    map_free(&map);
}

static void any_records_survive_packing(void)
{
    static struct block block;
    static struct spool_record records[SPOOL_BUFFER_RECORDS];
    static struct spool_record unpacked[SPOOL_BUFFER_RECORDS];
    enum { MIXED, WIDEST, QUICK_CALLS, SHAPES };
    for (int shape = 0; shape < SHAPES; shape++) {
        for (uint64_t i = 0; i < SPOOL_BUFFER_BYTES / sizeof i; i++) {
            uint64_t word = hash_add(i % 50, 2) >> hash_add(i % 70, 3) % 64;
            if (shape == WIDEST)
                word = hash_add(i, 1);
            memcpy((char *)records + i * sizeof i, &word, sizeof word);
        }
        for (uint32_t i = 0; shape == QUICK_CALLS && i < SPOOL_BUFFER_RECORDS; i++)
            records[i] = (struct spool_record){(uint64_t)i * 15 << RECORD_KIND_BITS | RECORD_CALL,
                                               .call = {(int64_t)i * i * 7, i / 2 % 300}};
        block_pack(&block, records);
        CHECK(block_unpack(&block, unpacked) &&
              memcmp((void *)records, (void *)unpacked, sizeof records) == 0);
    }
    block.header.size_bytes--;
    CHECK(!block_unpack(&block, unpacked));
}

static void times_add_up(void)
{
    struct track *track = recorder_track();
    int64_t records = track->shared->records;
    struct spool_node *outer = enter("outer");
    struct spool_node *inner = enter("inner");
    struct spool_node *again = enter("outer");
    usleep(20000);
    call_tree_end(track, call_tree_find(track, function_named("never entered")));
    CHECK(call_tree_depth(track) == 3);
    call_tree_end(track, call_tree_find(track, function_named("inner")));
    CHECK(call_tree_depth(track) == 1);
    call_tree_exit(track);
    CHECK(again->flags == NODE_RECURSIVE && !outer->flags);
    CHECK(outer->inclusive_ticks == outer->exclusive_ticks + inner->inclusive_ticks);
    CHECK(again->exclusive_ticks >= clock_ticks_in(15000000));
    CHECK(track->shared->records == records + 3);
}

static void deep_paths_fold(void)
{
    errno = EDOM;
    struct spool_node *node = NULL;
    for (int depth = 0; depth < 3 * PATH_BUDGET_DEPTH; depth++)
        node = enter("deep");
    CHECK(node->flags == (NODE_FOLDED | NODE_RECURSIVE) &&
          node->calls == INT64_C(2) * PATH_BUDGET_DEPTH);
    call_tree_unwind(recorder_track(), 0);
    CHECK(errno == EDOM);
}

static pthread_barrier_t together;

static void *record_calls(void *calls)
{
    struct spool_node *node = NULL;
    recorder_track()->min_ticks = 0;
    pthread_barrier_wait(&together);
    for (int i = 0; i < CALLS; i++) {
        node = enter("threaded");
        call_tree_exit(recorder_track());
        /* All threads use one handle, as they do when MPI reuses it. */
        struct request request = {0};
        requests_add(TABLE_OF_REQUESTS, 1, &request);
        CHECK(requests_end(TABLE_OF_REQUESTS, 1, UINT64_MAX, false, &request));
    }
    *(int64_t *)calls = node->calls;
    return NULL;
}

static void threads_keep_apart(void)
{
    pthread_t threads[THREADS];
    int64_t calls[THREADS];
    pthread_barrier_init(&together, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, record_calls, &calls[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        CHECK(calls[i] == CALLS);
    }
}

static void forked_child_leaves_the_parent_alone(void)
{
    struct spool_node *node = enter("forking");
    call_tree_exit(recorder_track());
    if (fork() == 0)
        _exit(enter("forking")->calls != 1 || spool->owner_pid != getppid());
    int status = 1;
    wait(&status);
    CHECK(status == 0 && node->calls == 1);
}

static void note_stack(void *is_low)
{
    *(bool *)is_low = c_stack_is_low();
}

static void stack_can_be_extended(void)
{
    bool is_low = true;
    CHECK(c_stack_is_low() && c_stack_measure() && !c_stack_is_low());
    CHECK(c_stack_extend(note_stack, &is_low) && !is_low);
}

int main(void)
{
    if (!recorder_start())
        return 1;
    map_survives_removals();
    any_records_survive_packing();
    times_add_up();
    deep_paths_fold();
    forked_child_leaves_the_parent_alone();
    threads_keep_apart();
    stack_can_be_extended();
    spool_folder_remove(spool_place()->folder, 0);
    return check_failures != 0;
}
