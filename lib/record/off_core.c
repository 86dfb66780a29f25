#include "lib/record/off_core.h"

#include "common/thread_id.h"
#include "lib/process/clock.h"
#include "lib/process/core_times.h"
#include "lib/process/guard.h"
#include "lib/record/tracks/tracks.h"
#include "lib/spool/spool.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

/* Less than the turn that the scheduler gives to a competitor. */
enum { LONG_NS = 500000 };

int64_t off_core_long_ticks = INT64_MAX;
void (*off_core_on_long)(void);

static pthread_t job_thread;
static int64_t read_ticks, read_off_ns; /* of the latest reading */

/* From an arbitrary origin. A preemption on the way out of the system call belongs to what follows.
 */
static int64_t off_core_now_ns(void)
{
    int64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
    return now_ns - clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
}

static int64_t ns_in(int64_t ticks)
{
    return (int64_t)((double)ticks * LONG_NS / (double)off_core_long_ticks);
}

void off_core_start(void)
{
    GUARD_SCOPE();
    job_thread = pthread_self();
    spool->job_thread_id = thread_id_own();
    spool->cores_at_start = core_times_read(spool->pid, spool->job_thread_id);
    spool->cores_at_end.at_ns = spool->off_core_ns = spool->off_core_comm_ns = 0;
    off_core_long_ticks = clock_ticks_in(LONG_NS) + 1;
    read_ticks = clock_ticks();
    read_off_ns = off_core_now_ns();
}

/* The short stretches since the last reading may hold sleeps, which must not go to a long call. */
void off_core_note_long(int64_t start_ticks, int64_t end_ticks, bool communicated)
{
    if (!spool || !spool->cores_at_start.at_ns || spool->cores_at_end.at_ns ||
        !pthread_equal(job_thread, pthread_self()))
        return;
    int saved_errno = errno;
    start_ticks = start_ticks > read_ticks ? start_ticks : read_ticks;
    int64_t now_off_ns = off_core_now_ns();
    int64_t long_ns = ns_in(end_ticks - start_ticks);
    int64_t off_ns =
        now_off_ns - read_off_ns - (communicated ? ns_in(start_ticks - read_ticks) : 0);
    off_ns = off_ns < long_ns ? off_ns : long_ns;
    *(communicated ? &spool->off_core_comm_ns : &spool->off_core_ns) += off_ns > 0 ? off_ns : 0;
    if (off_core_on_long)
        off_core_on_long();
    read_ticks = end_ticks;
    read_off_ns = now_off_ns;
    errno = saved_errno;
}

void off_core_stop(void)
{
    if (!spool->cores_at_start.at_ns || spool->cores_at_end.at_ns)
        return;
    GUARD_SCOPE();
    off_core_note_long(tracks_own_track ? tracks_own_track->comm_end_ticks : 0, clock_ticks(),
                       false);
    spool->cores_at_end = core_times_read(spool->pid, spool->job_thread_id);
    if (!spool->cores_at_end.at_ns && !spool->family_at_end_ns)
        spool->family_at_end_ns = core_times_family_ns(spool->pid);
}
