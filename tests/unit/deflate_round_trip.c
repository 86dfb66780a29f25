/* zlib has to read back whatever the collector's encoder writes. */
#include "common/hash.h"
#include "tests/unit/check.h"

#include <stdlib.h>
#include <string.h>

int compress2(uint8_t *stream, unsigned long *length, const uint8_t *bytes, unsigned long size,
              int level);
int uncompress(uint8_t *bytes, unsigned long *size, const uint8_t *stream, unsigned long length);

enum shape { ZEROS, NOISE, FEW_VALUES, SKEWED, RISING, FAR_REPEATS, RUNS, HIGHEST, SHAPES };

static uint8_t byte_at(enum shape shape, size_t i)
{
    uint64_t noise = hash_add(hash_add(i, shape), 1);
    const uint8_t bytes[SHAPES] = {
        [NOISE] = (uint8_t)noise,
        [FEW_VALUES] = noise % 3,
        /* So uneven that a code without a limit would have words of over 15 bits. */
        [SKEWED] = (uint8_t)(i % 2 ? __builtin_ctzll(noise | 1u << 30) : 32 + (int)(noise % 2)),
        [RISING] = (uint8_t)((i * 200 + noise % 200) >> 8),
        [FAR_REPEATS] = (uint8_t)hash_add(hash_add(i % (32767 + i / 70000), 0), 1),
        [RUNS] = (uint8_t)(i / (250 + i / 4000)),
        [HIGHEST] = UINT8_MAX};
    return bytes[shape];
}

/* Each `period` bytes take the next shape. Returns the size of the stream. */
static size_t round_trip(enum shape first, size_t size, size_t period)
{
    unsigned long stream_size = size + (size >> 12) + (size >> 14) + 12;
    unsigned long back_size = size;
    uint8_t *bytes = malloc(size);
    uint8_t *stream = malloc(stream_size);
    uint8_t *back = malloc(size);
    if (!bytes || !stream || !back)
        abort();
    for (size_t i = 0; i < size; i++)
        bytes[i] = byte_at((enum shape)((first + i / period) % SHAPES), i);
    CHECK(compress2(stream, &(unsigned long){4}, bytes, size, 1) != 0);
    CHECK(compress2(stream, &stream_size, bytes, size, 1) == 0);
    CHECK(uncompress(back, &back_size, stream, stream_size) == 0);
    CHECK(back_size == size && memcmp(back, bytes, size) == 0);
    free(bytes);
    free(stream);
    free(back);
    return stream_size;
}

int main(void)
{
    enum { BLOCK = 16384, LARGE = 16 * BLOCK };
    for (enum shape shape = 0; shape < SHAPES; shape++) {
        for (size_t size = 1; size < 800; size++)
            round_trip(shape, size, SIZE_MAX);
        for (size_t size = 2 * BLOCK - 20; size < 2 * BLOCK + 20; size++)
            round_trip(shape, size, BLOCK);
        for (size_t period = 3; period < (size_t)2 * LARGE; period += period / 2)
            round_trip(shape, LARGE, period);
    }
    CHECK(round_trip(ZEROS, LARGE, SIZE_MAX) < LARGE / 100);
    CHECK(round_trip(FEW_VALUES, LARGE, SIZE_MAX) < LARGE / 3);
    CHECK(round_trip(NOISE, LARGE, SIZE_MAX) < LARGE + LARGE / 1000);
    return check_failures != 0;
}
