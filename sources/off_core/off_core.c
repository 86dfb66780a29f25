/*
 * This source measures when the thread that started the job had no core. The kernel gives only
 * totals, and a rank spins in MPI, so the thread's processor time is also read at the end of each
 * long stretch (lib/record/long_stretches.h). Short stretches make no system call.
 */
#include "common/thread_id.h"
#include "lib/process/clock.h"
#include "lib/process/core_times.h"
#include "lib/record/long_stretches.h"
#include "lib/record/memory_hooks.h"
#include "lib/record/source.h"
#include "lib/record/tracks/tracks.h"
#include "lib/spool/spool.h"

#include <errno.h>
#include <pthread.h>
#include <sys/param.h>

/* A long stretch is still shorter than the turn that the scheduler gives to a competitor. */
enum { LONG_NS = 500000 };
/* The end of a long stretch is also a moment to read the memory, if its last reading is so old. */
enum { STALE_MEMORY_NS = 100000000 };

static pthread_t job_thread;
/* These two are of the latest reading. */
static int64_t read_ticks;
static int64_t read_off_ns;

/*
 * Returns this thread's time without a core, from an arbitrary origin. A preemption on the way out
 * of the system call belongs to what follows.
 */
static int64_t off_core_now_ns(void)
{
    int64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
    return now_ns - clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
}

static int64_t ns_in(int64_t ticks)
{
    return (int64_t)((double)ticks * LONG_NS / (double)long_stretches.shortest_ticks);
}

static bool is_measuring(void)
{
    return spool && spool->cores_at_start.at_ns && !spool->cores_at_end.at_ns;
}

static void note_long_stretch(int64_t start_ticks, int64_t end_ticks, bool communicated)
{
    if (!is_measuring() || !pthread_equal(job_thread, pthread_self()))
        return;
    int saved_errno = errno;
    start_ticks = MAX(start_ticks, read_ticks);
    int64_t now_off_ns = off_core_now_ns();
    int64_t off_ns = now_off_ns - read_off_ns;
    /* The short stretches since the last reading may hold sleeps, which must not go to a call. */
    if (communicated)
        off_ns -= ns_in(start_ticks - read_ticks);
    off_ns = MIN(off_ns, ns_in(end_ticks - start_ticks));
    off_ns = MAX(off_ns, 0);
    if (communicated)
        spool->off_core_comm_ns += off_ns;
    else
        spool->off_core_ns += off_ns;
    memory_hooks.read((struct origin){0}, STALE_MEMORY_NS);
    read_ticks = end_ticks;
    read_off_ns = now_off_ns;
    errno = saved_errno;
}

/* Begins, or begins anew, for the calling thread. */
static void start(void)
{
    job_thread = pthread_self();
    spool->job_thread_id = thread_id_own();
    spool->cores_at_start = core_times_read(spool->pid, spool->job_thread_id);
    spool->cores_at_end.at_ns = 0;
    spool->off_core_ns = 0;
    spool->off_core_comm_ns = 0;
    long_stretches.on_end = note_long_stretch;
    long_stretches.shortest_ticks = clock_ticks_in(LONG_NS) + 1;
    read_ticks = clock_ticks();
    read_off_ns = off_core_now_ns();
}

/* Only the first call after a start counts. */
static void stop(void)
{
    if (!is_measuring())
        return;
    int64_t start_ticks = 0;
    if (tracks_own_track)
        start_ticks = tracks_own_track->comm_end_ticks;
    note_long_stretch(start_ticks, clock_ticks(), false);
    spool->cores_at_end = core_times_read(spool->pid, spool->job_thread_id);
    if (!spool->cores_at_end.at_ns && !spool->family_at_end_ns)
        spool->family_at_end_ns = core_times_family_ns(spool->pid);
}

const struct source off_core_source = {{[ON_INTERVAL_BEGIN] = start, [ON_INTERVAL_END] = stop}};
