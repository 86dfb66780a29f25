/*
 * This library is preloaded after mpyprof. It makes CLOCK_MONOTONIC run fast by SKEW_PPM, as a poor
 * crystal would, and puts the calendar ahead by CALENDAR_AHEAD_S.
 */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now)
{
    long result = syscall(SYS_clock_gettime, clock, now);
    const char *skew = getenv("SKEW_PPM");
    if (clock == CLOCK_MONOTONIC && skew) {
        long long ns = now->tv_sec * 1000000000LL + now->tv_nsec;
        ns += ns / 1000 * strtol(skew, NULL, 10) / 1000;
        *now = (struct timespec){ns / 1000000000, ns % 1000000000};
    }
    const char *ahead = getenv("CALENDAR_AHEAD_S");
    if (clock == CLOCK_REALTIME && ahead)
        now->tv_sec += strtol(ahead, NULL, 10);
    return (int)result;
}
