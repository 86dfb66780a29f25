#include "lib/process/own_thread.h"

#include <link.h>
#include <signal.h>

enum { STACK_BYTES = 512 << 10 };

static int add_thread_local_bytes(struct dl_phdr_info *info, size_t size, void *total_bytes)
{
    (void)size;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++)
        if (segment->p_type == PT_TLS)
            *(size_t *)total_bytes += segment->p_memsz + segment->p_align;
    return 0;
}

bool own_thread_start(pthread_t *thread, void *(*run)(void *unused))
{
    /* glibc takes the program's thread-local variables out of every thread's stack. */
    static _Atomic size_t stack_bytes;
    if (!stack_bytes) {
        size_t total_bytes = STACK_BYTES;
        dl_iterate_phdr(add_thread_local_bytes, &total_bytes);
        stack_bytes = total_bytes;
    }
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    bool has_started = pthread_create(thread, &attributes, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    pthread_attr_destroy(&attributes);
    return has_started;
}
