/* This header gives the kernel's number for the calling thread. glibc has gettid only from 2.30. */
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

static inline pid_t thread_id_own(void)
{
    return (pid_t)syscall(SYS_gettid);
}
