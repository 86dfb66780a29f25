#include "common/team.h"

#include <string.h>

static void reduce_alone(const struct team *team, enum team_reduction reduction, int64_t *values,
                         int count)
{
    (void)team;
    if (reduction == TEAM_SUM_BEFORE)
        memset(values, 0, (size_t)count * sizeof *values);
}

static void broadcast_alone(const struct team *team, void *bytes, size_t size, int from)
{
    (void)team, (void)bytes, (void)size, (void)from;
}

static void exchange_sizes_alone(const struct team *team, const int *sent, int *received)
{
    (void)team;
    *received = *sent;
}

static void exchange_alone(const struct team *team, const void *sent, const int *sent_sizes,
                           const int *sent_offsets, void *received, const int *received_sizes,
                           const int *received_offsets)
{
    (void)team, (void)sent_offsets, (void)received_sizes, (void)received_offsets;
    memcpy(received, sent, (size_t)*sent_sizes);
}

const struct team team_alone = {
    0, 1, 0, reduce_alone, broadcast_alone, exchange_sizes_alone, exchange_alone};

bool team_agree(const struct team *team, bool well, struct failure *failure)
{
    int64_t from_end = well ? 0 : team->size - team->member;
    team->reduce(team, TEAM_MAX, &from_end, 1);
    if (from_end)
        team->broadcast(team, failure, sizeof *failure, team->size - (int)from_end);
    return !from_end;
}
