#include "analysis/replay/thread_group.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>
#include <sys/param.h>

struct team {
    thread_group_work *work;
    void *context;
    pthread_mutex_t unsettled; /* held until the group's size is known */
    struct member {
        struct process_group group; /* comes first */
        struct team *team;
        pthread_t thread;
        const void *sent;
        int sent_bytes;
        sem_t has_sent[THREAD_GROUP_MOST]; /* by receiver */
        sem_t was_received;
    } members[THREAD_GROUP_MOST];
};

static void await(sem_t *semaphore)
{
    enum { TRIES_BEFORE_SLEEPING = 1000 }; /* most waits are shorter than a wake-up */
    for (int i = 0; i < TRIES_BEFORE_SLEEPING; i++, sched_yield())
        if (sem_trywait(semaphore) == 0)
            return;
    while (sem_wait(semaphore) != 0)
        continue;
}

static int shift(const struct process_group *group, int distance, const void *sent, int sent_bytes,
                 void *received, int room_bytes)
{
    struct member *all = ((const struct member *)group)->team->members;
    struct member *own = &all[group->rank];
    struct member *sender = &all[(group->rank + group->size - distance) % group->size];
    int received_bytes = 0;
    if (sent) {
        own->sent = sent;
        own->sent_bytes = sent_bytes;
        sem_post(&own->has_sent[(group->rank + group->size + distance) % group->size]);
    }
    if (received) {
        await(&sender->has_sent[group->rank]);
        received_bytes = MIN(sender->sent_bytes, room_bytes);
        memcpy(received, sender->sent, (size_t)received_bytes);
        sem_post(&sender->was_received);
    }
    if (sent)
        await(&own->was_received);
    return received_bytes;
}

static void reduce(const struct process_group *group, enum reduction reduction, int64_t *values,
                   int count)
{
    int64_t own[count];
    int64_t other[count];
    memcpy(own, values, sizeof own);
    if (reduction == REDUCE_SUM_BEFORE)
        memset(values, 0, sizeof own);
    for (int distance = 1; distance < group->size; distance++) {
        shift(group, distance, own, (int)sizeof own, other, (int)sizeof other);
        for (int i = 0; i < count && (reduction != REDUCE_SUM_BEFORE || distance <= group->rank);
             i++)
            values[i] = reduction == REDUCE_MAX ? MAX(values[i], other[i]) : values[i] + other[i];
    }
}

static void broadcast(const struct process_group *group, void *bytes, size_t size, int from)
{
    if (group->rank != from)
        shift(group, process_group_distance(group, from, group->rank), NULL, 0, bytes, (int)size);
    for (int distance = 1; group->rank == from && distance < group->size; distance++)
        shift(group, distance, bytes, (int)size, NULL, 0);
}

static void *run_member(void *started)
{
    const struct member *member = started;
    pthread_mutex_lock(&member->team->unsettled);
    pthread_mutex_unlock(&member->team->unsettled);
    member->team->work(&member->group, member->team->context);
    return NULL;
}

void thread_group_run(int size, thread_group_work *work, void *context)
{
    struct team team = {.work = work, .context = context, .unsettled = PTHREAD_MUTEX_INITIALIZER};
    int count = 0;
    pthread_mutex_lock(&team.unsettled);
    for (; count < MIN(size, THREAD_GROUP_MOST); count++) {
        struct member *member = &team.members[count];
        member->team = &team;
        if (count && pthread_create(&member->thread, NULL, run_member, member) != 0)
            break;
    }
    for (int i = 0; i < count; i++) {
        team.members[i].group = (struct process_group){.rank = i,
                                                       .size = count,
                                                       .comm = 0,
                                                       .reduce = reduce,
                                                       .broadcast = broadcast,
                                                       .shift = shift};
        sem_init(&team.members[i].was_received, 0, 0);
        for (int to = 0; to < count; to++)
            sem_init(&team.members[i].has_sent[to], 0, 0);
    }
    pthread_mutex_unlock(&team.unsettled);
    work(&team.members[0].group, context);
    for (int i = 1; i < count; i++)
        pthread_join(team.members[i].thread, NULL);
}
