/*
 * This library defines the PAPI events sde:::TEST::ops and ::calls, whose counts a program sets
 * exactly.
 */
#include <sde_lib.h>

static long long operations;
static long long calls;

__attribute__((constructor)) static void declare(void)
{
    papi_handle_t library = papi_sde_init("TEST");
    papi_sde_register_counter(library, "ops", PAPI_SDE_RO | PAPI_SDE_DELTA, PAPI_SDE_long_long,
                              &operations);
    papi_sde_register_counter(library, "calls", PAPI_SDE_RO | PAPI_SDE_DELTA, PAPI_SDE_long_long,
                              &calls);
}

void count_operations(int count)
{
    operations += count;
    calls++;
}
