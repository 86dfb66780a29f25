/*
 * This library holds libc's mmap and munmap in a jump to itself, as UCX does while it installs its
 * hooks.
 */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
#define JUMP_TO_ITSELF "\xeb\xfe"
#else
#define JUMP_TO_ITSELF "\0\0\0\x14"
#endif

enum { JUMP_BYTES = sizeof JUMP_TO_ITSELF - 1, DEEP_BYTES = 200 << 10 };

static void spin(void)
{
    clock_t end = clock() + CLOCKS_PER_SEC / 5;
    while (clock() < end)
        for (volatile int i = 0; i < 10000; i++)
            continue;
}

static int exchange_code(void *function, char *code)
{
    char old[JUMP_BYTES];
    char *start = function;
    size_t into_page = (uintptr_t)start % (size_t)getpagesize();
    int failed =
        mprotect(start - into_page, into_page + JUMP_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC);
    if (failed)
        return failed;
    memcpy(old, start, JUMP_BYTES);
    memcpy(start, code, JUMP_BYTES);
    memcpy(code, old, JUMP_BYTES);
    __builtin___clear_cache(start, start + JUMP_BYTES);
    return 0;
}

/* The stack grows meanwhile, so a sample needs more room than any before it. */
int rewrite_mmap(void)
{
    char of_mmap[] = JUMP_TO_ITSELF;
    char of_munmap[] = JUMP_TO_ITSELF;
    spin();
    int failed = exchange_code((void *)mmap, of_mmap) | exchange_code((void *)munmap, of_munmap);
    volatile char *deep = __builtin_alloca(DEEP_BYTES);
    deep[0] = 0;
    spin();
    return failed | exchange_code((void *)mmap, of_mmap) |
           exchange_code((void *)munmap, of_munmap) | deep[0];
}
