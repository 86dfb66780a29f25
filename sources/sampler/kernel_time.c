#include "sources/sampler/kernel_time.h"

#include "common/safe_read.h"

#include <time.h>

/*
 * These follow the kernel's numbering of a thread's clocks, in include/linux/posix-timers_types.h.
 */
enum { CLOCK_OF_ALL_TICKS = 0, CLOCK_OF_USER_TICKS = 1, CLOCK_OF_A_THREAD = 4 };

static int64_t read_ns(int thread_id, unsigned which)
{
    struct timespec used;
    if (clock_gettime((clockid_t)(~(unsigned)thread_id << 3 | CLOCK_OF_A_THREAD | which), &used))
        return -1;
    return used.tv_sec * INT64_C(1000000000) + used.tv_nsec;
}

struct mode_times kernel_time_read(int thread_id)
{
    struct mode_times times;
    times.user_ns = read_ns(thread_id, CLOCK_OF_USER_TICKS);
    times.all_ns = read_ns(thread_id, CLOCK_OF_ALL_TICKS);
    if (times.user_ns < 0 || times.all_ns < 0)
        return (struct mode_times){0};
    return times;
}

void kernel_time_restart(struct kernel_meter *meter, struct mode_times now)
{
    if (now.all_ns <= meter->since.all_ns)
        return;
    meter->earlier = meter->since;
    meter->since = now;
}

bool kernel_time_takes_sample(struct kernel_meter *meter, struct mode_times now)
{
    /* A thread that lost its core at the tick may answer only after a further request. */
    struct mode_times from = now.all_ns > meter->since.all_ns ? meter->since : meter->earlier;
    int64_t all_ns = now.all_ns - from.all_ns;
    int64_t user_ns = now.user_ns - from.user_ns;
    kernel_time_restart(meter, now);
    if (user_ns < 0 || all_ns <= user_ns)
        return false;
    meter->owed_samples += (double)(all_ns - user_ns) / (double)all_ns;
    if (meter->owed_samples < 0.5)
        return false;
    meter->owed_samples -= 1;
    return true;
}

bool kernel_time_follows_call(const ucontext_t *context)
{
#if defined(__x86_64__)
    /* The instruction takes two bytes, and leaves the address that follows it in rcx. */
    const greg_t *registers = context->uc_mcontext.gregs;
    uint64_t distance = (uint64_t)registers[REG_RCX] - (uint64_t)registers[REG_RIP];
    return distance == 0 || distance == 2;
#else
    const uint32_t svc = 0xd4000001;
    uint32_t around[2];
    return safe_read(around, context->uc_mcontext.pc - sizeof svc, sizeof around) &&
           (around[0] == svc || around[1] == svc);
#endif
}
