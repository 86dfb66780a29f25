/*
 * This module reads the process's own memory where a pointer may be wild. Its functions are safe in
 * a signal handler, but they set errno.
 */
#pragma once

#include "common/thread_id.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>
#include <unistd.h>

/* Returns how many bytes lay before the first that cannot be read. */
static inline size_t safe_read_some(void *bytes, uintptr_t address, size_t size)
{
    ssize_t got = process_vm_readv(thread_id_own(), &(struct iovec){bytes, size}, 1,
                                   &(struct iovec){(void *)address, size}, 1, 0);
    return got > 0 ? (size_t)got : 0;
}

static inline bool safe_read(void *bytes, uintptr_t address, size_t size)
{
    return safe_read_some(bytes, address, size) == size;
}

/* Returns the word at `address`, or 0 if it cannot be read. */
static inline uintptr_t safe_read_word(uintptr_t address)
{
    uintptr_t word = 0;
    if (!safe_read(&word, address, sizeof word))
        return 0;
    return word;
}
