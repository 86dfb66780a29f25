#include "lib/record/budget.h"

#include "lib/process/clock.h"
#include "lib/settings/settings.h"
#include "lib/spool/spool.h"

enum { ALLOWANCE_NS = 100000000 };

static _Atomic int64_t spent_ticks;

bool budget_is_limited(void)
{
    return settings.overhead_ppm != OVERHEAD_UNLIMITED && settings.timing == TIMING_AUTO;
}

void budget_spend(int64_t cost_ticks)
{
    atomic_fetch_add_explicit(&spent_ticks, cost_ticks, memory_order_relaxed);
}

bool budget_is_exceeded(void)
{
    if (!budget_is_limited())
        return false;
    double earned_ticks =
        (double)(clock_ticks() - spool->first.ticks) * (double)settings.overhead_ppm / 1e6;
    return spent_ticks + spool->overhead_ticks >
           clock_ticks_in(ALLOWANCE_NS) + (int64_t)earned_ticks;
}

void budget_start(void)
{
    spent_ticks = 0;
}
