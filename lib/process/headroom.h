/* What this process may still take before a limit stops it, or the kernel kills for memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Under the limits on address space and data, and the kernel's on overcommitting. */
bool headroom_can_map(size_t size_bytes);
bool headroom_mapping_is_limited(void);
bool headroom_can_open(int descriptors);

/* The first two are the least of its cgroup and those above it, or INT64_MAX. */
struct memory_cgroup {
    int64_t limit_bytes, room_bytes; /* the second takes cached files as free */
    int64_t kills;                   /* for want of memory, so far */
};
struct memory_cgroup headroom_cgroup(void);
