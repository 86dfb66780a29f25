#include "tests/unit/forked_group.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_S = 120 };

/*
 * The sockets are indexed by sender and receiver. A socket's buffer holds any one shift, so all may
 * send first.
 */
static int sockets[MOST_PROCESSES][MOST_PROCESSES][2];

static int shift(const struct process_group *group, int distance, const void *sent, int sent_bytes,
                 void *received, int room_bytes)
{
    int self = group->rank;
    int to = (self + distance) % group->size;
    int from = (self + group->size - distance) % group->size;
    if (sent && send(sockets[self][to][0], sent, (size_t)sent_bytes, 0) != sent_bytes)
        abort();
    if (!received)
        return 0;
    return (int)recv(sockets[from][self][1], received, (size_t)room_bytes, 0);
}

static void reduce(const struct process_group *group, enum reduction reduction, int64_t *values,
                   int count)
{
    int64_t own[count];
    int64_t other[count];
    memcpy(own, values, sizeof own);
    if (reduction != REDUCE_SUM && reduction != REDUCE_MAX)
        abort();
    for (int distance = 1; distance < group->size; distance++) {
        shift(group, distance, own, (int)sizeof own, other, (int)sizeof other);
        for (int i = 0; i < count; i++) {
            if (reduction == REDUCE_SUM)
                values[i] += other[i];
            else
                values[i] = MAX(values[i], other[i]);
        }
    }
}

static void broadcast(const struct process_group *group, void *bytes, size_t size, int from)
{
    if (group->rank != from)
        shift(group, process_group_distance(group, from, group->rank), NULL, 0, bytes, (int)size);
    for (int distance = 1; group->rank == from && distance < group->size; distance++)
        shift(group, distance, bytes, (int)size, NULL, 0);
}

struct process_group forked_group_start(int size)
{
    for (int i = 0; i < size * size; i++)
        if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets[i / size][i % size]) != 0)
            abort();
    int self = size - 1;
    for (pid_t child; self > 0 && (child = fork()) != 0; self--)
        if (child < 0)
            abort();
    /* If one process dies, the others would wait for it for ever. */
    alarm(PATIENCE_S);
    return (struct process_group){
        .rank = self, .size = size, .reduce = reduce, .broadcast = broadcast, .shift = shift};
}

bool forked_group_end(const struct process_group *group, bool well)
{
    if (group->rank != 0)
        _exit(!well);
    for (int status; wait(&status) > 0;)
        well &= status == 0;
    for (int i = 0; i < group->size * group->size; i++) {
        close(sockets[i / group->size][i % group->size][0]);
        close(sockets[i / group->size][i % group->size][1]);
    }
    return well;
}
