/*
 * This library runs OpenMP regions with set amounts of work, and adds up their processor time for
 * the test.
 */
#include <omp.h>
#include <time.h>

/* These are the times of the first thread in regions, of the second thread, and of serial work. */
double worked_s[3];

static double processor_s(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

/*
 * A unit takes about a millisecond. A loop that watched its clock would lose its core at those
 * calls on a busy machine, and so would seldom meet the kernel's tick.
 */
static void work(int units, int account)
{
    double start_s = processor_s();
    unsigned long state = 1;
    for (long i = 0; i < units * 700000L; i++) {
        state = state * state + 1;
        __asm__ volatile("" : "+r"(state));
    }
    worked_s[account] += processor_s() - start_s;
}

void serial(int units)
{
    work(units, 2);
}

void region(int first_units, int second_units)
{
#pragma omp parallel
    work(omp_get_thread_num() ? second_units : first_units, omp_get_thread_num());
}
