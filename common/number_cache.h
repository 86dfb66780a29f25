/*
 * This module is a lock-free cache of 16-bit numbers by 64-bit keys, which any thread may use. A
 * new entry may evict an old one, and keys are told apart by 58 bits of their hash. Zero-initialise
 * a cache.
 */
#pragma once

#include "common/compiler.h"
#include "common/hash.h"

#include <stdatomic.h>
#include <stdbool.h>

enum { NUMBER_CACHE_BITS = 11 };

struct number_cache {
    _Atomic uint64_t entries[1 << NUMBER_CACHE_BITS];
};

ALWAYS_INLINE _Atomic uint64_t *number_cache_slot(struct number_cache *cache, uint64_t key,
                                                  uint64_t *tag)
{
    uint64_t hash = key * HASH_MULTIPLIER;
    *tag = (hash << NUMBER_CACHE_BITS | 0x10000) & ~UINT64_C(0xffff);
    return &cache->entries[hash >> (64 - NUMBER_CACHE_BITS)];
}

ALWAYS_INLINE bool number_cache_get(struct number_cache *cache, uint64_t key, uint32_t *number)
{
    uint64_t tag;
    _Atomic uint64_t *slot = number_cache_slot(cache, key, &tag);
    uint64_t entry = atomic_load_explicit(slot, memory_order_relaxed);
    *number = (uint16_t)entry;
    return LIKELY((entry ^ tag) <= UINT16_MAX);
}

static inline void number_cache_put(struct number_cache *cache, uint64_t key, uint32_t number)
{
    uint64_t tag;
    _Atomic uint64_t *slot = number_cache_slot(cache, key, &tag);
    atomic_store_explicit(slot, tag | number, memory_order_relaxed);
}
