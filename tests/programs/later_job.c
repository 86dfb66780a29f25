/* Preloaded into a tool: as it starts to copy trace.h5, later.h5 takes that name. */
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t sendfile(int target, int source, off_t *offset, size_t size)
{
    if (access("later.h5", F_OK) == 0 && rename("trace.h5", "trace.1.h5") == 0)
        rename("later.h5", "trace.h5");
    return syscall(SYS_sendfile, target, source, offset, size);
}

ssize_t sendfile64(int target, int source, off64_t *offset, size_t size)
{
    return sendfile(target, source, offset, size);
}
