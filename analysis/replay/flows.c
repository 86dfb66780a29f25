#include "analysis/replay/flows.h"

#include "analysis/timeline/sorted_keys.h"

enum {
    MOST_MESSAGES = 20000,
    MOST_WAIT_SLICES = 1 << 14,
    MOST_WAITS = 1 << 22,
    ALL_WAITS_UP_TO = 50000
};

bool flows_open(struct flows *flows, const struct profile *profile, const bool *shown)
{
    int64_t ranks = profile->facts.ranks;
    int64_t from_ns;
    int64_t to_ns;
    int64_t wait_slices = MIN(MOST_WAITS / ranks + 1, MOST_WAIT_SLICES);
    profile_extent(profile, &from_ns, &to_ns);
    int64_t span_ns = MAX(to_ns - from_ns, 0);
    *flows =
        (struct flows){.shown = shown,
                       .ranks = ranks,
                       .from_ns = from_ns,
                       .message_slice_ns = span_ns / MOST_MESSAGES + 1,
                       .wait_slice_ns = profile->trace->rows[TABLE_OPERATIONS] <= ALL_WAITS_UP_TO
                                            ? 1
                                            : span_ns / wait_slices + 1,
                       .waits = calloc((size_t)ranks, sizeof(wait_ends))};
    return (flows->waits && ARRAY_RESERVE(flows->events, 2 * MOST_MESSAGES)) ||
           trace_out_of_memory(profile->trace);
}

static void keep_in_slice(struct flows *flows, const struct flow_event *flow)
{
    uint64_t slice =
        (uint64_t)(flow->received.ns - flows->from_ns) / (uint64_t)flows->message_slice_ns;
    struct flow_event *kept = &flows->events.items[MIN(slice, MOST_MESSAGES - 1)];
    if (kept->bytes < 0 || flow->waited_ns > kept->waited_ns)
        *kept = *flow;
}

static void on_message(void *context, const struct flow_event *flow)
{
    struct flows *flows = context;
    struct flow_event *all = flows->events.items;
    if (!flows->shown[flow->sent.rank] || !flows->shown[flow->received.rank])
        return;
    if (flows->messages == MOST_MESSAGES) {
        for (size_t i = 0; i < MOST_MESSAGES; i++) {
            all[MOST_MESSAGES + i] = all[i];
            all[i].bytes = -1;
        }
        for (size_t i = 0; i < MOST_MESSAGES; i++)
            keep_in_slice(flows, &all[MOST_MESSAGES + i]);
    }
    flows->messages++;
    if (flows->messages <= MOST_MESSAGES)
        all[flows->events.count++] = *flow;
    else
        keep_in_slice(flows, flow);
}

static void on_wait(void *context, int64_t rank, struct moment latecomer)
{
    struct flows *flows = context;
    wait_ends *waits = &flows->waits[rank];
    if (waits->count && waits->items[waits->count - 1].ns / flows->wait_slice_ns >=
                            latecomer.ns / flows->wait_slice_ns)
        waits->count--;
    flows->out_of_memory |= !ARRAY_PUSH(*waits, (struct wait_end){latecomer.rank, latecomer.ns});
}

struct replay_observer flows_observer(struct flows *flows)
{
    return (struct replay_observer){.context = flows, .on_message = on_message, .on_wait = on_wait};
}

bool flows_step_back(const struct flows *flows, struct moment *moment)
{
    const wait_ends *waits = &flows->waits[moment->rank];
    size_t earlier = sorted_count_below(SORTED_KEYS(waits->items, waits->count, ns), moment->ns);
    if (earlier)
        *moment =
            (struct moment){waits->items[earlier - 1].latecomer, 0, waits->items[earlier - 1].ns};
    return earlier;
}

void flows_free(struct flows *flows)
{
    for (int64_t rank = 0; flows->waits && rank < flows->ranks; rank++)
        free(flows->waits[rank].items);
    free(flows->waits);
    free(flows->events.items);
}
