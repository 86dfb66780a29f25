/*
 * Deflates a shuffled column: all its numbers' first bytes, then all their second bytes, and so on.
 * Most such planes are constant or noise, on which zlib spends as long as on text. Here each plane
 * gets blocks of its own, and those two kinds cost next to nothing.
 *
 * HDF5 does not let its deflate filter be replaced, so this stands in for the function that the
 * filter calls. The result is an ordinary zlib stream (RFC 1950 and 1951).
 */
#pragma once

#include "common/compiler.h"

#include <stddef.h>
#include <stdint.h>

/* The most rows, up to `rows`, with which a chunk's planes end where blocks do. */
size_t deflate_chunk_rows(size_t rows);

/* As zlib's. `*size_bytes` must be at least what its compressBound gives, less one. */
EXPORTED int compress2(uint8_t *stream, unsigned long *size_bytes, const uint8_t *source,
                       unsigned long source_bytes, int level);
