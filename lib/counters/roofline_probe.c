#include "lib/counters/roofline_probe.h"

#include "lib/process/clock.h"

#include <sys/mman.h>

enum { CHAINS = 12, STEPS = 50000, PROBE_NS = 50000000, ARRAY_BYTES = 128 << 20 };

/*
 * Defines a function that runs enough independent chains of multiply-adds to fill the pipelines.
 * The function returns how many operations it did.
 */
#define MULTIPLY_ADD(name, bytes, ...) \
    __attribute__((__VA_ARGS__)) static double name(void) \
    { \
        typedef double vector __attribute__((vector_size(bytes))); \
        static volatile double factor = 0.5; \
        static volatile double sink; \
        vector sums[CHAINS]; \
        vector scale = (vector){0} + factor; \
        for (int c = 0; c < CHAINS; c++) \
            sums[c] = scale + factor * c; \
        for (int step = 0; step < STEPS; step++) { \
            _Pragma("GCC unroll 12") for (int c = 0; c < CHAINS; c++) sums[c] = \
                sums[c] * scale + scale; \
        } \
        for (int c = 1; c < CHAINS; c++) \
            sums[0] += sums[c]; \
        for (size_t element = 0; element < sizeof scale / sizeof(double); element++) \
            sink = sink + sums[0][element]; \
        return 2.0 * CHAINS * STEPS * (bytes) / sizeof(double); \
    }

MULTIPLY_ADD(with_128_bits, 16, noinline)
#if defined(__x86_64__)
MULTIPLY_ADD(with_256_bits, 32, target("avx2,fma"))
MULTIPLY_ADD(with_512_bits, 64, target("avx512f"))
#endif

static double *array;

/* Runs an axpy on arrays that no cache holds. */
static double stream(void)
{
    typedef double vector __attribute__((vector_size(16)));
    vector *halves = (vector *)array;
    size_t count = ARRAY_BYTES / sizeof *halves;
    for (size_t i = 0; i < count; i++)
        halves[i] += 0.5 * halves[count + i];
    return 3.0 * ARRAY_BYTES;
}

static int64_t best_rate(double (*work)(void))
{
    double best = 0;
    int64_t start_ns = clock_system_ns(CLOCK_MONOTONIC);
    int64_t last_ns = start_ns;
    for (int round = 0; round < 10000 && last_ns - start_ns < PROBE_NS; round++) {
        double amount = work();
        int64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
        if (now_ns > last_ns && amount / (double)(now_ns - last_ns) > best)
            best = amount / (double)(now_ns - last_ns);
        last_ns = now_ns;
    }
    return (int64_t)(best * 1e9);
}

int64_t roofline_probe_flops_per_s(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f"))
        return best_rate(with_512_bits);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return best_rate(with_256_bits);
#endif
    return best_rate(with_128_bits);
}

int64_t roofline_probe_bytes_per_s(void)
{
    size_t size_bytes = (size_t)2 * ARRAY_BYTES;
    array = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (array == MAP_FAILED)
        return 0;
    int64_t rate = best_rate(stream);
    munmap(array, size_bytes);
    return rate;
}
