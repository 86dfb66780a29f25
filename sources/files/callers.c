#include "sources/files/callers.h"

#include "common/file.h"
#include "common/thread_id.h"
#include "lib/record/span.h"

#include <link.h>
#include <signal.h>
#include <unistd.h>

THREAD_LOCAL uint32_t callers_known[1 << CALLER_SLOT_BITS];

/*
 * A handler runs on a stack of its own, or with its signal blocked. Libraries' threads block every
 * signal, and so run no handler.
 */
static bool may_be_in_handler(void)
{
    stack_t stack;
    sigset_t mask;
    if (sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_ONSTACK))
        return true;
    if (pthread_sigmask(SIG_BLOCK, NULL, &mask) != 0 || sigisemptyset(&mask) ||
        (sigismember(&mask, SIGRTMAX) && sigismember(&mask, SIGHUP) &&
         thread_id_own() != spool->pid))
        return false;
    for (int signal = 1; signal <= SIGRTMAX; signal++) {
        struct sigaction action;
        if (sigismember(&mask, signal) && sigaction(signal, NULL, &action) == 0 &&
            action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
            return true;
    }
    return false;
}

static int find_mpi(struct dl_phdr_info *info, size_t size, void *address)
{
    static const char *const prefixes[] = {"libmpi", "libpmi", "libopen-", "libuc",     "libfabric",
                                           "mca_",   "libpsm", "libhwloc", "libibverbs"};
    (void)size;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        for (int s = 0;
             s < info->dlpi_phnum && text_starts_with(path_base(info->dlpi_name), prefixes[i]); s++)
            if ((uintptr_t)address - info->dlpi_addr - info->dlpi_phdr[s].p_vaddr <
                info->dlpi_phdr[s].p_memsz)
                return true;
    return false;
}

bool callers_examine(uint32_t *slot, uint32_t tag, const void *return_address)
{
    static THREAD_LOCAL bool is_of_mpi;
    if (getpid() != spool->pid)
        return false;
    GUARD_SCOPE();
    if (may_be_in_handler()) {
        spool->io_skipped++;
        return false;
    }
    if (!tracks_own_track && !is_of_mpi)
        is_of_mpi =
            thread_id_own() != spool->pid && dl_iterate_phdr(find_mpi, (void *)return_address);
    *slot = tag | !is_of_mpi;
    return !is_of_mpi;
}
