#include "lib/record/recorder_locks.h"

#include "lib/process/guard.h"
#include "lib/record/names/functions.h"
#include "lib/record/tracks/tracks.h"

#include <pthread.h>

/* A thread that is being cancelled would end in one of our calls on a file, with the locks held. */
static int cancellation;

static bool try_all(void)
{
    if (!tracks_try_lock())
        return false;
    if (functions_try_lock()) {
        if (spool_try_lock())
            return true;
        functions_unlock();
    }
    tracks_unlock();
    return false;
}

bool recorder_locks_try(void)
{
    if (!guard.holds_locks) {
        if (!try_all())
            return false;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    }
    guard.holds_locks++;
    return true;
}

void recorder_locks_release(void)
{
    if (--guard.holds_locks)
        return;
    int earlier_cancellation = cancellation;
    spool_unlock();
    functions_unlock();
    tracks_unlock();
    pthread_setcancelstate(earlier_cancellation, NULL);
}
