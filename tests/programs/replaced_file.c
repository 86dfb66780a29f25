/*
 * This library is preloaded. As a trace is begun, the file REPLACEMENT takes the place of the file
 * REPLACED.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset)
{
    const char *replacement = getenv("REPLACEMENT");
    const char *replaced = getenv("REPLACED");
    if (replacement && replaced)
        rename(replacement, replaced);
    return syscall(SYS_pwrite64, file, bytes, size, offset);
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset)
{
    return pwrite(file, bytes, size, offset);
}
