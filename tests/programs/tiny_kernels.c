/*
 * This program makes millions of tiny kernel calls, in the way that its argument names, and prints
 * its results.
 */
#include <fftw3.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { MILLION = 1000000, LARGE = 200, COLUMN_MAJOR = 102, NO_TRANSPOSE = 111, PAGE_BYTES = 4096 };

double ddot_(const int *, const double *, const int *, const double *, const int *);
void cblas_dgemm(int, int, int, int, int, int, double, const double *, int, const double *, int,
                 double, double *, int);
void dgetrf_(const int *, const int *, double *, const int *, int *, int *);
void dgeqrf_(const int *, const int *, double *, const int *, double *, double *, const int *,
             int *);

static double ones[LARGE * LARGE];
static double product[LARGE * LARGE];
static double *guarded_page;

static double multiply(int n)
{
    cblas_dgemm(COLUMN_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, n, n, n, 0.5, ones, n, ones, n, 0.25,
                product, n);
    return product[0];
}

static double multiply_often(int times)
{
    double sum = 0;
    for (int i = 0; i < times; i++)
        sum += multiply(2);
    return sum;
}

static void *dot_often(void *result)
{
    int n = 3;
    int step = 1;
    for (int i = 0; i < MILLION; i++)
        *(double *)result += ddot_(&n, ones, &step, ones, &step);
    return NULL;
}

static double with_large_calls(void)
{
    double sum = 0;
    for (int i = 0; i < 3; i++)
        sum += multiply_often(MILLION) + multiply(LARGE);
    return sum;
}

static void sleep_and_allow(int signal_number)
{
    (void)signal_number;
    nanosleep(&(struct timespec){.tv_nsec = 400 * MILLION}, NULL);
    mprotect(guarded_page, PAGE_BYTES, PROT_READ | PROT_WRITE);
}

static void factorise(double *matrix)
{
    int n = 2;
    int pivots[2];
    int info;
    dgetrf_(&n, &n, matrix, &n, pivots, &info);
}

/* One call is as small as all others, but has to wait for its operand. */
static double with_slow_call(void)
{
    guarded_page = mmap(NULL, PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = sleep_and_allow}, NULL);
    for (int i = 0; i < 2 * MILLION; i++)
        factorise(i == 3 * MILLION / 2 ? guarded_page : (double[]){4, 1, 2, 3});
    return guarded_page[0];
}

static double factorise_often(void)
{
    int n = 2;
    int asks = -1;
    int room = 64;
    int info;
    double sum = 0;
    for (int i = 0; i < MILLION; i++) {
        double matrix[] = {4, 1, 2, 3};
        double factors[2];
        double work[64];
        factorise(matrix);
        dgeqrf_(&n, &n, matrix, &n, factors, work, &asks, &info);
        dgeqrf_(&n, &n, matrix, &n, factors, work, &room, &info);
        sum += matrix[3];
    }
    return sum;
}

/* The large plan is likely to get the address of the small one. */
static double transform_often(void)
{
    static fftw_complex wave[1 << 16] = {{1, 2}};
    static fftw_complex spectrum[1 << 16];
    fftw_plan plan = fftw_plan_dft_1d(4, wave, spectrum, FFTW_FORWARD, FFTW_ESTIMATE);
    for (int i = 0; i < 2 * MILLION; i++)
        fftw_execute(plan);
    fftw_destroy_plan(plan);
    plan = fftw_plan_dft_1d(1 << 16, wave, spectrum, FFTW_FORWARD, FFTW_ESTIMATE);
    fftw_execute(plan);
    return spectrum[1][1];
}

static double on_threads(void)
{
    pthread_t threads[3];
    double sums[3] = {0};
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, dot_often, &sums[i]);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return sums[0] + sums[1] + sums[2];
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        double (*run)(void);
    } ways[] = {{"large", with_large_calls},
                {"slow", with_slow_call},
                {"lapack", factorise_often},
                {"fftw", transform_often},
                {"threads", on_threads}};
    MPI_Init(&argc, &argv);
    for (int i = 0; i < LARGE * LARGE; i++)
        ones[i] = 1;
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (strcmp(argv[1], ways[i].name) == 0)
            printf("%a\n", ways[i].run());
    return MPI_Finalize();
}
