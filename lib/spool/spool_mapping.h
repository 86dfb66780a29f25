/*
 * This module maps the state file. The mapping takes address space only as the file grows, and
 * never moves. Callers serialise these functions. Failures leave their cause in errno.
 */
#pragma once

#include "lib/spool/spool_folder.h"

struct spool_mapping {
    char *base;
    size_t mapped_bytes;
    size_t usable_bytes; /* mapped, and with disk blocks behind them */
};

/* Maps a new, empty file, and makes its first `size_bytes` usable. */
bool spool_mapping_open(struct spool_mapping *mapping, const struct spool_place *place, int file,
                        size_t size_bytes);
/* This works even while the process has no descriptor to spare. */
bool spool_mapping_grow(struct spool_mapping *mapping, const struct spool_place *place,
                        size_t size_bytes);
/* Lets go of the file, and leaves private, blank pages at the same addresses. */
void spool_mapping_blank(const struct spool_mapping *mapping);
