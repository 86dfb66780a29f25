#include "lib/record/long_stretches.h"

/* Another thread may see a new threshold before the new function, so the function is never NULL. */
static void ignore(int64_t start_ticks, int64_t end_ticks, bool communicated)
{
    (void)start_ticks;
    (void)end_ticks;
    (void)communicated;
}

struct long_stretches long_stretches = {.shortest_ticks = INT64_MAX, .on_end = ignore};
