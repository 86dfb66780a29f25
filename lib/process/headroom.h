/*
 * This module tells what this process may still take before a limit stops it, or the kernel kills
 * it for memory.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Checks the limits on address space and data, and the kernel's limit on overcommitting. */
bool headroom_can_map(size_t size_bytes);
bool headroom_mapping_is_limited(void);
bool headroom_can_open(int descriptors);

/* The limit and the room are the least of the process's cgroup and those above it, or INT64_MAX. */
struct memory_cgroup {
    int64_t limit_bytes;
    int64_t room_bytes; /* with cached files taken as free */
    int64_t kills;      /* processes killed so far because memory ran out */
};
struct memory_cgroup headroom_cgroup(void);
