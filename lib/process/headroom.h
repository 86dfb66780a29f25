/* What this process may still take before a limit stops it, or the kernel kills for memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Under the limits on address space and data, and the kernel's on overcommitting. */
bool headroom_can_map(size_t size_bytes);
bool headroom_mapping_is_limited(void);
bool headroom_can_open(int descriptors);
/* The least that its cgroup or one above has left, with cached files as free; or INT64_MAX. */
int64_t headroom_cgroup_bytes(void);
