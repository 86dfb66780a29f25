#include "lib/record/block_counts.h"

#include "lib/counters/emulated_events.h"
#include "lib/process/guard.h"
#include "lib/record/recorder.h"
#include "lib/settings/settings.h"

#include <dirent.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct kernel_totals kernel_totals;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int open_blocks, owner_pid;
static struct event_list events;
static ARRAY(int) event_sets;
static long long earlier[MOST_EVENTS]; /* from sets that were replaced when an event was added */
static bool emulated, reads_track, attached;

static void add_sets(long long *values)
{
    FOR_EACH (set, event_sets) {
        long long own[MOST_EVENTS];
        for (int i = 0, read = papi_events_read(*set, own); read && i < events.count; i++)
            values[i] += own[i];
    }
}

static void stop_sets(void)
{
    add_sets(earlier);
    while (event_sets.count)
        papi_events_stop(event_sets.items[--event_sets.count]);
}

static bool start_set(int thread_id)
{
    return ARRAY_RESERVE(event_sets, 1) &&
           papi_events_start(&events, thread_id, &event_sets.items[event_sets.count]) &&
           ++event_sets.count;
}

/* Other components' events are not a thread's, and PAPI runs only one set of each on a thread. */
static bool start_sets(struct failure *failure)
{
    DIR *threads = opendir("/proc/self/task");
    for (const struct dirent *entry; threads && (entry = readdir(threads));)
        if (entry->d_name[0] != '.' && !start_set((int)strtol(entry->d_name, NULL, 10)) &&
            !event_sets.count)
            break;
    if (threads)
        closedir(threads);
    attached = event_sets.count;
    reads_track = !attached && !start_set(0);
    return !reads_track || (events.count == counters_choose()->count && recorder_own_track()) ||
           failure_set(failure, "these events do not fit together with those of MPYPROF_COUNTERS");
}

static bool add_events(const char *names, struct failure *failure)
{
    struct event_list wanted = events;
    char list[1024], *rest = NULL;
    TEXT_SET(list, "%s", names);
    for (char *name = strtok_r(list, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest))
        if (emulated || !papi_events_add(&wanted, name, &settings, failure))
            return failure_set(failure, "cannot count %s under the emulator", name);
    if (emulated || !wanted.count || (open_blocks && wanted.count == events.count))
        return true;
    struct event_list before = events;
    stop_sets();
    events = wanted;
    if (start_sets(failure))
        return true;
    events = before;
    if (open_blocks && events.count)
        start_sets(failure);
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
        event_sets.count = 0;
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
    *reading = (struct block_reading){events,
                                      .emulated = emulated,
                                      emulated || attached || !events.count,
                                      kernel_totals.flops,
                                      kernel_totals.calls,
                                      kernel_totals.ticks};
    memcpy(reading->values, earlier, sizeof earlier);
    if (emulated)
        emulated_events_read(true, reading->values);
    else if (owner_pid != getpid() ||
             (reads_track &&
              !(tracks_own_track && counters_read(tracks_own_track, reading->values))))
        reading->events.count = 0;
    else
        add_sets(reading->values);
    pthread_mutex_unlock(&lock);
}

void block_counts_close(void)
{
    GUARD_SCOPE();
    pthread_mutex_lock(&lock);
    if (open_blocks && owner_pid == getpid() && !--open_blocks)
        stop_sets();
    kernel_totals.wanted = open_blocks;
    pthread_mutex_unlock(&lock);
}
