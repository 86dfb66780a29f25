/*
 * This library is preloaded beside mpyprof. It counts the system calls by which the sampler reads
 * memory.
 */
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

_Atomic long reads_of_memory;

ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
                         const struct iovec *remote, unsigned long remote_count,
                         unsigned long flags)
{
    reads_of_memory++;
    return syscall(SYS_process_vm_readv, pid, local, local_count, remote, remote_count, flags);
}
