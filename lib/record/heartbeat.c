#include "lib/record/heartbeat.h"

enum { COUNT_BITS = 16 };

_Atomic uint64_t heartbeat;

void heartbeat_beat(int64_t now_ticks)
{
    uint16_t count = (uint16_t)(heartbeat_read() + 1);
    atomic_store_explicit(&heartbeat, (uint64_t)now_ticks << COUNT_BITS | count,
                          memory_order_relaxed);
}

static int64_t ticks_of(uint64_t reading, int64_t now_ticks)
{
    uint64_t age = ((uint64_t)now_ticks - (reading >> COUNT_BITS)) << COUNT_BITS;
    return now_ticks - ((int64_t)age >> COUNT_BITS);
}

int64_t heartbeat_start_ticks(uint64_t before, int64_t now_ticks)
{
    uint64_t after = heartbeat_read();
    uint16_t beats = (uint16_t)(after - before);
    int64_t latest_ticks = ticks_of(after, now_ticks);
    if (beats < 2 || !before)
        return latest_ticks;
    int64_t earlier_ticks = ticks_of(before, now_ticks);
    return earlier_ticks + (latest_ticks - earlier_ticks) / beats / 2;
}
