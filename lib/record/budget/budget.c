#include "lib/record/budget/budget.h"

#include "lib/process/clock.h"
#include "lib/settings/settings.h"
#include "lib/spool/spool.h"

enum { ALLOWANCE_NS = 100000000 };
/* A long cheap phase must not pay for minutes of a costly one. */
enum { LONGEST_SAVING_S = 30 };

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
    double share = (double)settings.overhead_ppm / 1e6;
    int64_t earned_ticks = (int64_t)((double)(clock_ticks() - spool->first.ticks) * share);
    int64_t most_saved_ticks = clock_ticks_in((int64_t)(LONGEST_SAVING_S * 1e9 * share));
    int64_t known_ticks = spent_ticks;
    int64_t saved_ticks = earned_ticks - known_ticks - spool->overhead_ticks;
    /* Savings above the limit are forfeited, unless another thread has just come between. */
    if (saved_ticks > most_saved_ticks)
        atomic_compare_exchange_strong(&spent_ticks, &known_ticks,
                                       known_ticks + saved_ticks - most_saved_ticks);
    return saved_ticks < -clock_ticks_in(ALLOWANCE_NS);
}

/* The rest is left for the sampler, for kernels and for MPI. */
double budget_share(enum budget_use use)
{
    static const double parts[] = {[BUDGET_FOR_HOOK] = 0.2, [BUDGET_FOR_WINDOWS] = 0.35};
    return parts[use] * (double)settings.overhead_ppm / 1e6;
}

void budget_start(void)
{
    spent_ticks = 0;
}
