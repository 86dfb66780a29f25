#include "lib/record/tracks/block_counts.h"

#include "lib/counters/emulated_events.h"
#include "lib/counters/thread_sets.h"
#include "lib/process/guard.h"
#include "lib/record/recorder.h"

#include <pthread.h>
#include <unistd.h>

struct kernel_totals kernel_totals;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int open_blocks;
static int owner_pid;
static struct event_list events;
static bool emulated;

static bool add_events(const char *names, struct failure *failure)
{
    if (emulated)
        return !names[0] || failure_set(failure, "cannot count %s under the emulator", names);
    if ((!events.count && !names[0]) || thread_sets_widen(&events, names, failure))
        return true;
    if (!open_blocks)
        thread_sets_narrow();
    return false;
}

bool block_counts_open(const char *names, struct failure *failure)
{
    GUARD_SCOPE();
    recorder_configure();
    pthread_mutex_lock(&lock);
    /* A forked child has none of its parent's sets. */
    if (!open_blocks || owner_pid != getpid()) {
        open_blocks = 0;
        owner_pid = getpid();
        events = *counters_choose();
        emulated = emulated_events_choose(&events);
    }
    bool opened = add_events(names, failure);
    open_blocks += opened;
    kernel_totals.wanted = open_blocks;
    pthread_mutex_unlock(&lock);
    return opened;
}

void block_counts_read(struct block_reading *reading)
{
    GUARD_SCOPE();
    pthread_mutex_lock(&lock);
    *reading = (struct block_reading){.events = events,
                                      .emulated = emulated,
                                      .all_threads = true,
                                      .model_flops = kernel_totals.flops,
                                      .kernel_calls = kernel_totals.calls,
                                      .kernel_ticks = kernel_totals.ticks};
    if (emulated)
        emulated_events_read(true, reading->values);
    else if (owner_pid != getpid())
        reading->events.count = 0;
    else if (events.count)
        reading->all_threads = thread_sets_read_all(&reading->events, reading->values);
    pthread_mutex_unlock(&lock);
}

void block_counts_close(void)
{
    GUARD_SCOPE();
    pthread_mutex_lock(&lock);
    if (open_blocks && owner_pid == getpid() && !--open_blocks && !emulated)
        thread_sets_narrow();
    kernel_totals.wanted = open_blocks;
    pthread_mutex_unlock(&lock);
}
