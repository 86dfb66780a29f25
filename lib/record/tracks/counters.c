#include "lib/record/tracks/counters.h"

#include "lib/counters/emulated_events.h"
#include "lib/counters/thread_sets.h"
#include "lib/process/clock.h"
#include "lib/process/guard.h"
#include "lib/settings/settings.h"

#include <sys/resource.h>

/* At 2 us a read, reading costs at most 1%. */
enum { READ_INTERVAL_NS = 200000, COVERAGE_INTERVAL_NS = 10000000 };

static struct event_list events;
static int64_t interval_ticks;
static int64_t coverage_interval_ticks;
static bool chosen;
static bool emulated;

static int64_t processor_ns_at_start;
static THREAD_LOCAL int64_t covered_ns; /* on the thread's clock */
static THREAD_LOCAL int64_t coverage_due_ticks;

static int64_t ns_of(struct timeval time)
{
    return time.tv_sec * INT64_C(1000000000) + time.tv_usec * INT64_C(1000);
}

/* Returns the processor time of all threads, and of the children that have ended. */
static int64_t family_processor_ns(void)
{
    struct rusage children = {0};
    getrusage(RUSAGE_CHILDREN, &children);
    return clock_system_ns(CLOCK_PROCESS_CPUTIME_ID) + ns_of(children.ru_utime) +
           ns_of(children.ru_stime);
}

void counters_cover_own_thread(void)
{
    if (!events.count)
        return;
    int64_t used_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    spool->counted_processor_ns += used_ns - covered_ns;
    covered_ns = used_ns;
}

static void note_coverage(void)
{
    counters_cover_own_thread();
    spool->all_processor_ns = family_processor_ns() - processor_ns_at_start;
    coverage_due_ticks = clock_ticks() + coverage_interval_ticks;
}

const struct event_list *counters_choose(void)
{
    GUARD_SCOPE();
    if (chosen)
        return &events;
    chosen = true;
    emulated = emulated_events_choose(&events);
    if (!emulated)
        papi_events_choose(&events, &settings);
    if (!emulated && settings.flops == FLOPS_EMULATED)
        TEXT_ADD(
            settings.warnings,
            "MPYPROF_FLOPS=emulated works only through mpyprof-run, placed after the launcher\n");
    /* Under the emulator time means nothing, so every call's count may as well be exact. */
    interval_ticks = emulated ? INT64_MIN / 2 : clock_ticks_in(READ_INTERVAL_NS);
    coverage_interval_ticks = clock_ticks_in(COVERAGE_INTERVAL_NS);
    return &events;
}

void counters_start(void)
{
    counters_choose();
    for (int i = 0; i < events.count; i++) {
        TEXT_SET(spool->counter_names[i], "%s", events.names[i]);
        spool->counter_roles[i] = events.roles[i];
    }
    TEXT_SET(spool->counter_names[events.count], "model");
    spool->counter_roles[events.count] = COUNTER_MODEL;
    TEXT_SET(spool->counters_note, "%s", events.note);
    if (emulated)
        spool->mode |= MODE_EMULATED;
    spool->counter_count = (uint32_t)events.count + 1;
    if (events.count)
        processor_ns_at_start = family_processor_ns();
}

void counters_leave_parent(void)
{
    if (!emulated)
        events.count = 0;
}

/* Reads the thread's running totals, if the thread counts. */
static bool counters_read(const struct track *track, long long *values)
{
    if (track->counters_due_ticks == INT64_MAX)
        return false;
    if (emulated)
        return emulated_events_read(false, values);
    return thread_sets_read_own(values);
}

static bool start_counting(struct track *track)
{
    if (!events.count || track->shared->role != TRACK_OF_THREAD)
        return false;
    if (emulated)
        return emulated_events_read(false, track->counter_values);
    return thread_sets_join(&events);
}

void counters_open_track(struct track *track)
{
    memset(track->counter_values, 0, sizeof track->counter_values);
    if (start_counting(track)) {
        track->counters_due_ticks = clock_ticks() + interval_ticks;
        covered_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    } else {
        track->counters_due_ticks = INT64_MAX;
    }
    /* A block may have been counting on this thread already. */
    counters_skip(track);
}

void counters_close_track(struct track *track)
{
    GUARD_SCOPE();
    if (track->counters_due_ticks == INT64_MAX)
        return;
    coverage_due_ticks = 0;
    counters_charge(track, spool_at(track->top->node));
    thread_sets_leave();
    track->counters_due_ticks = INT64_MAX;
}

static int64_t *counts_of(const struct track *track, struct spool_node *node)
{
    if (UNLIKELY(!node->counts)) {
        void *counts = spool_allocate_published(spool->counter_count * sizeof(int64_t),
                                                track->number, CHUNK_REFERENCED);
        if (!counts)
            return NULL;
        node->counts = spool_offset(counts);
    }
    return spool_at(node->counts);
}

void counters_add_model(const struct track *track, struct spool_node *node, int64_t flops)
{
    int64_t *counts = counts_of(track, node);
    if (counts)
        counts[spool->counter_count - 1] += flops;
}

void counters_charge(struct track *track, struct spool_node *node)
{
    GUARD_SCOPE();
    int64_t start_ticks = clock_ticks();
    long long values[SPOOL_MAX_COUNTERS];
    int64_t *counts = counts_of(track, node);
    if (counts && counters_read(track, values)) {
        for (int i = 0; i < events.count; i++) {
            counts[i] += values[i] - track->counter_values[i];
            track->counter_values[i] = values[i];
        }
        if (start_ticks >= coverage_due_ticks)
            note_coverage();
    }
    int64_t end_ticks = clock_ticks();
    track->counters_due_ticks = end_ticks + interval_ticks;
    spool->overhead_ticks += end_ticks - start_ticks;
}

void counters_skip(struct track *track)
{
    GUARD_SCOPE();
    counters_read(track, track->counter_values);
}
