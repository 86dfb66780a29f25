#include "lib/process/clock.h"

#include "common/file.h"
#include "common/hash.h"

#include <unistd.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

enum { CALIBRATION_NS = 100000, PAIR_ATTEMPTS = 5 };

bool clock_uses_counter;
static double ns_per_tick = 1;

static bool counter_is_steady(void)
{
#if defined(__x86_64__)
    unsigned eax;
    unsigned ebx;
    unsigned ecx;
    unsigned edx;
    bool invariant = __get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) && (edx >> 8 & 1);
    /* The kernel withdraws the counter when it finds that the cores disagree. */
    char sources[256];
    bool listed =
        file_read_text("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                       sources, sizeof sources);
    return invariant && (!listed || strstr(sources, "tsc"));
#elif defined(__aarch64__)
    return true;
#else
    return false;
#endif
}

int64_t clock_system_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

struct clock_pair clock_read_pair(void)
{
    struct clock_pair best = {0};
    int64_t narrowest = INT64_MAX;
    for (int i = 0; i < PAIR_ATTEMPTS; i++) {
        int64_t before = clock_ticks();
        int64_t ns = clock_system_ns(CLOCK_MONOTONIC);
        if (!clock_uses_counter)
            return (struct clock_pair){ns, ns};
        int64_t width = clock_ticks() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct clock_pair){before + width / 2, ns};
        }
    }
    return best;
}

void clock_start(bool system_only)
{
    clock_uses_counter = !system_only && counter_is_steady();
    struct clock_pair first = clock_read_pair();
    struct clock_pair last;
    /* The attempts are bounded, because some tools freeze a program's clock. */
    int attempts = CALIBRATION_NS;
    do
        last = clock_read_pair();
    while (last.ns - first.ns < CALIBRATION_NS && --attempts);
    if (attempts)
        ns_per_tick = clock_pairs_ns_per_tick(first, last);
}

int64_t clock_ticks_in(int64_t duration_ns)
{
    return (int64_t)((double)duration_ns / ns_per_tick);
}

uint64_t clock_domain(void)
{
    char text[256] = "";
    gethostname(text, sizeof text - 1);
    uint64_t domain = hash_text(clock_uses_counter, text);
    file_read_text("/proc/sys/kernel/random/boot_id", text, sizeof text);
    domain = hash_text(domain, text);
    if (!clock_uses_counter) {
        file_read_text("/proc/self/timens_offsets", text, sizeof text);
        domain = hash_text(domain, text);
    }
    return domain;
}
