/*
 * This module computes 64-bit hashes. They name communicators and runs, so every rank must compute
 * the same values.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t hash_add(uint64_t hash, uint64_t value)
{
    hash = (hash + 1) * HASH_MULTIPLIER ^ value;
    hash = (hash ^ hash >> 32) * HASH_MULTIPLIER;
    return hash ^ hash >> 29;
}

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += 8) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + done, size - done < 8 ? size - done : 8);
        hash = hash_add(hash, word);
    }
    return hash_add(hash, size);
}

/* NULL hashes as the empty text. */
static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    return hash_bytes(hash, text, text ? strlen(text) : 0);
}
