/* A software-defined PAPI event, sde:::TEST::ops, whose count a program sets exactly. */
#include <sde_lib.h>

static long long operations;

__attribute__((constructor)) static void declare(void)
{
    papi_sde_register_counter(papi_sde_init("TEST"), "ops", PAPI_SDE_RO | PAPI_SDE_DELTA,
                              PAPI_SDE_long_long, &operations);
}

void count_operations(int count)
{
    operations += count;
}
