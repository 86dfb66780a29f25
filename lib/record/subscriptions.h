/*
 * This module hands copies of records to the program's own monitors. Any thread may call. Each
 * subscriber has a bounded queue. What does not fit is dropped and counted, so the program never
 * waits for a subscriber.
 */
#pragma once

#include "lib/record/tracks/timeline.h"

enum topic {
    TOPIC_MARKS = 1,
    TOPIC_RANGES = 2,
    TOPIC_COMMUNICATION = 4,
    TOPIC_KERNELS = 8,
    TOPIC_SKIPPING = 16, /* skipped.c has counts; here so that wrappers test only one word */
    TOPIC_DEVICE_RANGES = 32,
};

enum kernel_type { KERNEL_BLAS, KERNEL_LAPACK, KERNEL_FFT, KERNEL_GPU, KERNEL_GPU_COPY };

struct subscription_record {
    enum topic topic;
    uint32_t function;
    int32_t thread_id;
    bool within_call; /* the operation began and ended between the two times */
    int64_t start_ticks;
    int64_t end_ticks;
    int64_t id; /* from 1, in the order of adding */
    struct envelope envelope;
    struct shape shape;
    int kernel_type;
    uint32_t device;          /* its number plus one, or 0 if there is none */
    uint32_t stream;          /* its number plus one, or 0 if there is none */
    uint32_t correlation;     /* 0 if there is none */
    const char *communicator; /* its name, which lasts as long as the process; or NULL */
};

extern HIDDEN _Atomic unsigned subscriptions_topics;

ALWAYS_INLINE bool subscriptions_want(unsigned topics)
{
    return atomic_load_explicit(&subscriptions_topics, memory_order_relaxed) & topics;
}

void subscriptions_set_skipping(bool on);
void subscriptions_publish(const struct track *track, struct subscription_record *record);
void subscriptions_publish_range(const struct track *track, enum topic topic, uint32_t function,
                                 int64_t start_ticks, int64_t end_ticks);

/* Returns the subscriber's number, or -1 if there are too many or memory is short. */
int subscriptions_add(unsigned topics, size_t capacity);
/* Nothing more is added; what is queued can still be taken. */
void subscriptions_stop(int subscriber);
/* Moves the oldest records out and returns how many. Adds any new drops to `dropped`. */
size_t subscriptions_take(int subscriber, struct subscription_record *records, size_t most,
                          int64_t *dropped);
/* Returns how many records were never taken, or dropped without being told. */
int64_t subscriptions_remove(int subscriber);
bool subscriptions_exist(void);
/* This is called in the child of a fork, where no subscriber's thread runs. */
void subscriptions_leave_parent(void);
