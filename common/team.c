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

const struct team team_alone = {0, 1, 0, reduce_alone, broadcast_alone, NULL};

bool team_agree(const struct team *team, bool well, struct failure *failure)
{
    int64_t from_end = well ? 0 : team->size - team->member;
    team->reduce(team, TEAM_MAX, &from_end, 1);
    if (from_end)
        team->broadcast(team, failure, sizeof *failure, team->size - (int)from_end);
    return !from_end;
}

bool parcel_add(parcel *to, const void *bytes, size_t size)
{
    if (!ARRAY_RESERVE(*to, size))
        return false;
    if (size && to->items)
        memcpy(to->items + to->count, bytes, size);
    to->count += size;
    return true;
}

/* In pieces, of which a short one is the last: so a member that lacks the room can still receive.
 */
bool team_pass(const struct team *team, int distance, const parcel *sent, parcel *received)
{
    static char piece[64 << 10];
    bool sending = true, receiving = true, well = true;
    for (size_t done = 0; sending || receiving; done += sizeof piece) {
        size_t left = sending ? sent->count - done : 0;
        int size = team->shift(team, distance,
                               left      ? sent->items + done
                               : sending ? ""
                                         : NULL,
                               (int)(left < sizeof piece ? left : sizeof piece),
                               receiving ? piece : NULL, sizeof piece);
        well = well && parcel_add(received, piece, (size_t)size);
        sending = left >= sizeof piece;
        receiving = size == sizeof piece;
    }
    return well;
}
