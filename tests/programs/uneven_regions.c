/* OpenMP regions whose threads work for set amounts of processor time. */
#include <omp.h>
#include <time.h>

static double processor_s(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

void work(double time_s)
{
    double end_s = processor_s() + time_s;
    while (processor_s() < end_s)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

void region(double first_s, double others_s)
{
#pragma omp parallel
    work(omp_get_thread_num() ? others_s : first_s);
}
