#include "common/process_group.h"

#include <string.h>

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

const struct process_group process_group_alone = {0, 1, 0, reduce_alone, broadcast_alone, NULL};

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
    bool sending = true, receiving = true, well = true;
    for (size_t done = 0; sending || receiving; done += PIECE_BYTES) {
        size_t left = sending ? sent->count - done : 0;
        const char *next = left ? sent->items + done : "";
        well = well && (!receiving || ARRAY_RESERVE(*received, PIECE_BYTES));
        char *place = well && receiving ? received->items + received->count : dropped;
        int size = group->shift(group, distance, sending ? next : NULL,
                                (int)(left < PIECE_BYTES ? left : PIECE_BYTES),
                                receiving ? place : NULL, PIECE_BYTES);
        received->count += well ? (size_t)size : 0;
        sending = left >= PIECE_BYTES;
        receiving = size == PIECE_BYTES;
    }
    return well;
}
