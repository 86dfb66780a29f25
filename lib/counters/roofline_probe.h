/*
 * This module measures what one thread of this machine can do. It takes 0.2 s and, meanwhile, 256
 * MiB.
 */
#pragma once

#include <stdint.h>

/* The operations are in double precision. Both functions return 0 if they cannot tell. */
int64_t roofline_probe_flops_per_s(void);
int64_t roofline_probe_bytes_per_s(void);
