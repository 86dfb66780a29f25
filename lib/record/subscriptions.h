/*
 * Copies of records for the program's own monitors. Each subscriber has a bounded queue, and what
 * does not fit is dropped and counted, so a slow one never holds the program up. Any thread may
 * call.
 */
#pragma once

#include "lib/record/timeline.h"

enum feed_topic {
    FEED_MARKS = 1,
    FEED_RANGES = 2,
    FEED_COMMUNICATION = 4,
    FEED_KERNELS = 8,
    FEED_SKIPPING = 16, /* no subscriber's: it shares the test that the wrappers make anyway */
};

struct feed_record {
    enum feed_topic topic;
    uint32_t function;
    int32_t thread_id;
    bool within_call; /* the operation began and ended between the two times */
    int64_t start_ticks, end_ticks;
    int64_t id; /* from 1, in the order of adding */
    struct envelope envelope;
    struct shape shape;
    int kernel_type;
    const char *communicator; /* its name, which lasts as long as the process; or NULL */
};

extern HIDDEN _Atomic unsigned feed_topics;

ALWAYS_INLINE bool feed_wants(unsigned topics)
{
    return atomic_load_explicit(&feed_topics, memory_order_relaxed) & topics;
}

void feed_set_skipping(bool on);
void feed_add(const struct lane *lane, struct feed_record *record);
void feed_add_range(const struct lane *lane, enum feed_topic topic, uint32_t function,
                    int64_t start_ticks, int64_t end_ticks);

/* Returns the subscriber's number, or -1 if there are too many or memory is short. */
int feed_subscribe(unsigned topics, size_t capacity);
/* Nothing more is added; what is queued can still be taken. */
void feed_stop(int subscriber);
/* Moves the oldest records out, and returns how many. Adds the drops since last time to `dropped`.
 */
size_t feed_take(int subscriber, struct feed_record *records, size_t most, int64_t *dropped);
/* Returns how many records were never taken, or dropped without being told. */
int64_t feed_unsubscribe(int subscriber);
bool feed_has_subscribers(void);
/* In the child of a fork, where no subscriber's thread runs. */
void feed_leave_parent(void);
