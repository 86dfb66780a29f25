/*
 * Preloaded after mpyprof, so that a rank that waits in UCX leaves its core to others. Two ranks
 * that spin on one core would need a whole time slice for each message.
 */
#include <dlfcn.h>
#include <sched.h>
#include <stdbool.h>
#include <time.h>

enum { POLLS_AT_FULL_SPEED = 20, SLEEP_STEP_NS = 10000, LONGEST_SLEEP_NS = 1000000 };

unsigned ucp_worker_progress(void *worker)
{
    static unsigned (*next)(void *);
    /* An MPI that passes messages by a way of its own finds UCX idle even while it is busy. */
    static bool ucx_carries_messages;
    static _Thread_local long idle_polls;
    if (!next)
        next = (unsigned (*)(void *))dlsym(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD),
                                           "ucp_worker_progress");
    unsigned events = next(worker);
    if (events) {
        ucx_carries_messages = true;
        idle_polls = 0;
        return events;
    }
    idle_polls++;
    if (idle_polls <= POLLS_AT_FULL_SPEED)
        return 0;
    if (!ucx_carries_messages) {
        sched_yield();
        return 0;
    }
    struct timespec nap = {.tv_nsec = (idle_polls - POLLS_AT_FULL_SPEED) * SLEEP_STEP_NS};
    if (nap.tv_nsec > LONGEST_SLEEP_NS)
        nap.tv_nsec = LONGEST_SLEEP_NS;
    nanosleep(&nap, NULL);
    return 0;
}
