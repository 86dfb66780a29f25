#include "sources/files/callers.h"

#include "common/file.h"
#include "common/thread_id.h"
#include "lib/loader/loaded_objects.h"
#include "lib/process/signal_frames.h"
#include "lib/record/names/functions.h"
#include "lib/record/recorder_locks.h"
#include "lib/record/tracks/tracks.h"

#include <unistd.h>

THREAD_LOCAL uint32_t callers_known[1 << CALLER_SLOT_BITS];

static bool is_code_of_mpi(const void *address)
{
    static const char *const prefixes[] = {"libmpi", "libpmi", "libopen-", "libuc",     "libfabric",
                                           "mca_",   "libpsm", "libhwloc", "libibverbs"};
    const char *name = path_base(loaded_objects_name_at(address));
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(name, prefixes[i]))
            return true;
    return false;
}

static bool is_thread_of_mpi(const void *return_address)
{
    static THREAD_LOCAL bool is_of_mpi;
    if (!tracks_own_track && !is_of_mpi)
        is_of_mpi = thread_id_own() != spool->pid && is_code_of_mpi(return_address);
    return is_of_mpi;
}

bool callers_is_within_mpi(void)
{
    const struct track *track = recorder_current_track;
    return track && (track->top->function & FRAME_COMMUNICATION);
}

/* Whether the call of MPI that this thread is within may be about a file. */
static bool is_about_file(void)
{
    enum { UNKNOWN, OF_FILES, OTHER };
    static _Atomic uint8_t by_function[SPOOL_MAX_FUNCTIONS];
    const struct track *track = recorder_current_track;
    if (!track)
        return false;
    uint32_t function = track->top->function & SPOOL_FUNCTION_MASK;
    if (callers_is_within_mpi() && by_function[function] == UNKNOWN) {
        GUARD_SCOPE();
        if (recorder_locks_try()) {
            char name[16];
            functions_copy_name(function, name, sizeof name);
            by_function[function] = text_starts_with(name, "MPI_File_") ? OF_FILES : OTHER;
            recorder_locks_release();
        }
    }
    return by_function[function] != OTHER;
}

enum caller callers_examine(uint32_t *slot, uint32_t tag, const void *return_address)
{
    bool is_in_recorder = guard.in_recorder;
    if (is_in_recorder && loaded_objects_is_ours(return_address))
        return CALLER_IGNORED;
    if (is_in_recorder || (*slot ^ tag) > CALLER_MPI) {
        GUARD_SCOPE();
        if (!spool || getpid() != spool->pid)
            return CALLER_IGNORED;
        if (signal_frames_in_handler())
            return CALLER_HANDLER;
        if (is_in_recorder)
            return CALLER_IGNORED;
        *slot = tag | (is_thread_of_mpi(return_address) ? CALLER_MPI : CALLER_PROGRAM);
    }
    if (*slot == (tag | CALLER_MPI) || (guard.frames[CLASS_COMMUNICATION] && !is_about_file()))
        return CALLER_MPI;
    return CALLER_PROGRAM;
}
