#include "common/process_group.h"

#include <string.h>
#include <sys/param.h>

static void reduce_alone(const struct process_group *group, enum reduction reduction,
                         int64_t *values, int count)
{
    (void)group;
    if (reduction == REDUCE_SUM_BEFORE)
        memset(values, 0, (size_t)count * sizeof *values);
}

static void broadcast_alone(const struct process_group *group, void *bytes, size_t size, int from)
{
    (void)group, (void)bytes, (void)size, (void)from;
}

const struct process_group process_group_alone = {.rank = 0,
                                                  .size = 1,
                                                  .comm = 0,
                                                  .reduce = reduce_alone,
                                                  .broadcast = broadcast_alone,
                                                  .shift = NULL};

bool process_group_agree(const struct process_group *group, bool well, struct failure *failure)
{
    int64_t from_end = well ? 0 : group->size - group->rank;
    group->reduce(group, REDUCE_MAX, &from_end, 1);
    if (from_end)
        group->broadcast(group, failure, sizeof *failure, group->size - (int)from_end);
    return !from_end;
}

bool buffer_add(byte_buffer *to, const void *bytes, size_t size)
{
    if (!ARRAY_RESERVE(*to, size))
        return false;
    if (size && to->items)
        memcpy(to->items + to->count, bytes, size);
    to->count += size;
    return true;
}

/* Sends pieces, ending with a short one, so that a rank short of memory can still receive. */
bool process_group_pass(const struct process_group *group, int distance, const byte_buffer *sent,
                        byte_buffer *received)
{
    enum { PIECE_BYTES = 64 << 10 };
    static char dropped[PIECE_BYTES];
    bool sending = true;
    bool receiving = true;
    bool well = true;
    for (size_t done = 0; sending || receiving; done += PIECE_BYTES) {
        size_t left = 0;
        const char *next = NULL;
        if (sending) {
            left = sent->count - done;
            next = left ? sent->items + done : "";
        }
        char *place = NULL;
        if (receiving) {
            if (well)
                well = ARRAY_RESERVE(*received, PIECE_BYTES);
            place = well ? received->items + received->count : dropped;
        }
        int size =
            group->shift(group, distance, next, (int)MIN(left, PIECE_BYTES), place, PIECE_BYTES);
        if (well)
            received->count += (size_t)size;
        sending = left >= PIECE_BYTES;
        receiving = size == PIECE_BYTES;
    }
    return well;
}
