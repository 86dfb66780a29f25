/* Measures what one thread of this machine can do. It takes 0.2 s and, meanwhile, 256 MiB. */
#pragma once

#include <stdint.h>

/* In double precision. Both give 0 if they cannot tell. */
int64_t roofline_probe_flops_per_s(void);
int64_t roofline_probe_bytes_per_s(void);
