#include "analysis/replay/crossings.h"

#include <stdlib.h>

enum {
    MOST_MESSAGES = 20000,
    MOST_WAIT_SLICES = 1 << 14,
    MOST_WAITS = 1 << 22,
    ALL_WAITS_UP_TO = 50000
};

bool crossings_open(struct crossings *crossings, const struct profile *profile, const bool *shown)
{
    int64_t ranks = profile->facts.ranks, from_ns, to_ns;
    int64_t wait_slices =
        MOST_WAITS / ranks < MOST_WAIT_SLICES ? MOST_WAITS / ranks + 1 : MOST_WAIT_SLICES;
    profile_extent(profile, &from_ns, &to_ns);
    int64_t span_ns = to_ns - from_ns > 0 ? to_ns - from_ns : 0;
    *crossings = (struct crossings){shown,
                                    ranks,
                                    from_ns,
                                    .message_slice_ns = span_ns / MOST_MESSAGES + 1,
                                    .wait_slice_ns =
                                        profile->trace->rows[TABLE_OPERATIONS] <= ALL_WAITS_UP_TO
                                            ? 1
                                            : span_ns / wait_slices + 1,
                                    calloc((size_t)ranks, sizeof(handovers))};
    return (crossings->waits && ARRAY_RESERVE(crossings->passages, 2 * MOST_MESSAGES)) ||
           trace_out_of_memory(profile->trace);
}

static void keep_in_slice(struct crossings *crossings, const struct passage *passage)
{
    uint64_t slice = (uint64_t)(passage->received.ns - crossings->from_ns) /
                     (uint64_t)crossings->message_slice_ns;
    struct passage *kept =
        &crossings->passages.items[slice < MOST_MESSAGES ? slice : MOST_MESSAGES - 1];
    if (kept->bytes < 0 || passage->waited_ns > kept->waited_ns)
        *kept = *passage;
}

static void on_message(void *context, const struct passage *passage)
{
    struct crossings *crossings = context;
    struct passage *all = crossings->passages.items;
    if (!crossings->shown[passage->sent.rank] || !crossings->shown[passage->received.rank])
        return;
    if (crossings->messages == MOST_MESSAGES) {
        for (size_t i = 0; i < MOST_MESSAGES; i++) {
            all[MOST_MESSAGES + i] = all[i];
            all[i].bytes = -1;
        }
        for (size_t i = 0; i < MOST_MESSAGES; i++)
            keep_in_slice(crossings, &all[MOST_MESSAGES + i]);
    }
    if (crossings->messages++ < MOST_MESSAGES)
        all[crossings->passages.count++] = *passage;
    else
        keep_in_slice(crossings, passage);
}

static void on_wait(void *context, int64_t rank, struct moment latecomer)
{
    struct crossings *crossings = context;
    handovers *waits = &crossings->waits[rank];
    if (waits->count && waits->items[waits->count - 1].ns / crossings->wait_slice_ns >=
                            latecomer.ns / crossings->wait_slice_ns)
        waits->count--;
    crossings->out_of_memory |=
        !ARRAY_PUSH(*waits, (struct handover){latecomer.rank, latecomer.ns});
}

struct replay_observer crossings_observer(struct crossings *crossings)
{
    return (struct replay_observer){crossings, on_message, on_wait};
}

bool crossings_step_back(const struct crossings *crossings, struct moment *moment)
{
    const handovers *waits = &crossings->waits[moment->rank];
    size_t earlier = 0;
    for (size_t end = waits->count; earlier < end;) {
        size_t middle = earlier + (end - earlier) / 2;
        if (waits->items[middle].ns < moment->ns)
            earlier = middle + 1;
        else
            end = middle;
    }
    if (earlier)
        *moment =
            (struct moment){waits->items[earlier - 1].latecomer, 0, waits->items[earlier - 1].ns};
    return earlier;
}

void crossings_free(struct crossings *crossings)
{
    for (int64_t rank = 0; crossings->waits && rank < crossings->ranks; rank++)
        free(crossings->waits[rank].items);
    free(crossings->waits);
    free(crossings->passages.items);
}
