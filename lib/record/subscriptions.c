#include "lib/record/subscriptions.h"

#include "lib/process/guard.h"

#include <pthread.h>
#include <stdlib.h>

enum { MOST_SUBSCRIBERS = 16 };

struct queue {
    struct subscription_record *records; /* NULL if the place is free */
    size_t capacity;
    size_t first;
    size_t count;
    unsigned topics;
    int64_t dropped;
};

_Atomic unsigned subscriptions_topics;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct queue queues[MOST_SUBSCRIBERS];
static int64_t added;

void subscriptions_set_skipping(bool on)
{
    if (on && !subscriptions_want(TOPIC_SKIPPING))
        subscriptions_topics |= TOPIC_SKIPPING;
    else if (!on)
        subscriptions_topics &= ~(unsigned)TOPIC_SKIPPING;
}

void subscriptions_publish(const struct track *track, struct subscription_record *record)
{
    if (track->shared->role == TRACK_SCRATCH)
        return;
    record->thread_id = track->thread_id;
    pthread_mutex_lock(&lock);
    record->id = ++added;
    for (struct queue *queue = queues; queue < queues + MOST_SUBSCRIBERS; queue++) {
        if (!(queue->topics & record->topic))
            continue;
        if (queue->count == queue->capacity)
            queue->dropped++;
        else
            queue->records[(queue->first + queue->count++) % queue->capacity] = *record;
    }
    pthread_mutex_unlock(&lock);
}

void subscriptions_publish_range(const struct track *track, enum topic topic, uint32_t function,
                                 int64_t start_ticks, int64_t end_ticks)
{
    subscriptions_publish(track, &(struct subscription_record){.topic = topic,
                                                               .function = function,
                                                               .start_ticks = start_ticks,
                                                               .end_ticks = end_ticks});
}

/* Takes the lock. An unknown subscriber gets an empty queue. */
static struct queue *open_queue(int subscriber)
{
    static struct queue none;
    pthread_mutex_lock(&lock);
    if (subscriber < 0 || subscriber >= MOST_SUBSCRIBERS)
        return &none;
    return &queues[subscriber];
}

static void close_queue(void)
{
    unsigned topics = 0;
    for (int i = 0; i < MOST_SUBSCRIBERS; i++)
        topics |= queues[i].topics;
    subscriptions_topics |= topics;
    subscriptions_topics &= topics | TOPIC_SKIPPING;
    pthread_mutex_unlock(&lock);
}

int subscriptions_add(unsigned topics, size_t capacity)
{
    GUARD_SCOPE();
    for (int subscriber = 0; subscriber < MOST_SUBSCRIBERS && capacity; subscriber++) {
        struct queue *queue = open_queue(subscriber);
        bool taken = false;
        if (!queue->records) {
            queue->records = calloc(capacity, sizeof *queue->records);
            taken = queue->records != NULL;
        }
        if (taken)
            *queue =
                (struct queue){.records = queue->records, .capacity = capacity, .topics = topics};
        close_queue();
        if (taken)
            return subscriber;
    }
    return -1;
}

void subscriptions_stop(int subscriber)
{
    open_queue(subscriber)->topics = 0;
    close_queue();
}

size_t subscriptions_take(int subscriber, struct subscription_record *records, size_t most,
                          int64_t *dropped)
{
    struct queue *queue = open_queue(subscriber);
    size_t count = 0;
    for (; count < most && queue->count; queue->count--) {
        records[count++] = queue->records[queue->first];
        queue->first = (queue->first + 1) % queue->capacity;
    }
    /*
     * An empty queue starts over, so that only as many pages are touched as there are records
     * waiting at one time.
     */
    if (!queue->count)
        queue->first = 0;
    *dropped += queue->dropped;
    queue->dropped = 0;
    close_queue();
    return count;
}

int64_t subscriptions_remove(int subscriber)
{
    GUARD_SCOPE();
    struct queue *queue = open_queue(subscriber);
    int64_t lost = queue->dropped + (int64_t)queue->count;
    free(queue->records);
    *queue = (struct queue){0};
    close_queue();
    return lost;
}

bool subscriptions_exist(void)
{
    bool any = false;
    pthread_mutex_lock(&lock);
    for (int i = 0; i < MOST_SUBSCRIBERS; i++)
        any |= queues[i].records != NULL;
    pthread_mutex_unlock(&lock);
    return any;
}

void subscriptions_leave_parent(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    memset(queues, 0, sizeof queues);
    subscriptions_topics = 0;
}
