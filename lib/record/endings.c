#include "lib/record/endings.h"

#include "common/file.h"
#include "lib/process/guard.h"
#include "lib/process/signal_frames.h"
#include "lib/record/interpreter.h"
#include "lib/spool/spool.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

static bool has_own_spool(void)
{
    return spool && spool->pid == getpid();
}

void endings_note_exit(int status)
{
    if (has_own_spool())
        spool->wait_status = WAIT_STATUS_KNOWN | W_EXITCODE(status & 0xff, 0);
}

void endings_note_exec(bool is_replaced)
{
    if (has_own_spool())
        spool->is_replaced = is_replaced;
}

void endings_note_fatal_site(uint32_t site, int signal_number)
{
    if (!has_own_spool())
        return;
    spool->fatal_site = site;
    spool->fatal_signal = signal_number;
}

void endings_note_line(int signal_number)
{
    if (!has_own_spool() || !interpreter.site || guard.in_recorder || spool->script_end_site)
        return;
    GUARD_SCOPE();
    if (!signal_frames_in_handler())
        endings_note_fatal_site(interpreter.site(), signal_number);
}

void endings_note_script_end(uint32_t site, const struct uncaught_exception *exception)
{
    if (!has_own_spool() || spool->script_end_site || spool->exception.type[0])
        return;
    spool->script_end_site = site;
    if (exception)
        spool->exception = *exception;
}

/* A pid has a further spool after each exec. Returns the latest one's state file, or -1. */
static int open_child_state(int pid)
{
    const struct spool_place *place = spool_place();
    int latest = -1;
    for (int serial = 0;; serial++) {
        char path[PATH_MAX];
        TEXT_SET(path, "%s/%d.%d.%d" SPOOL_STATE_SUFFIX, place->folder, place->owner_pid, pid,
                 serial);
        int file = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
        if (file < 0)
            return latest;
        if (latest >= 0)
            close(latest);
        latest = file;
    }
}

void endings_note_child(int pid, int wait_status)
{
    if (pid <= 0 || !(WIFEXITED(wait_status) || WIFSIGNALED(wait_status)) || !has_own_spool())
        return;
    GUARD_SCOPE();
    SCOPED_FILE file = open_child_state(pid);
    uint32_t status = WAIT_STATUS_KNOWN | (uint32_t)wait_status;
    if (file >= 0)
        file_write_at(file, &status, sizeof status, offsetof(struct spool_header, wait_status));
}
