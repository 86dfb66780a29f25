/*
 * This program calls BLAS by both conventions, lazily bound, and FFTW. It prints its results in
 * full.
 */
#include <fftw3.h>
#include <mpi.h>
#include <stdio.h>

enum { N = 20, ROW_MAJOR = 101, NO_TRANSPOSE = 111, LOWER = 122, NON_UNIT = 131, RIGHT = 142 };

float sdot_(const int *, const float *, const int *, const float *, const int *);
void cblas_saxpy(int, float, const float *, int, float *, int);
void cblas_dtrsm(int, int, int, int, int, int, int, double, const double *, int, double *, int);
void dgetrf_(const int *, const int *, double *, const int *, int *, int *);

static double a[N * N];
static double b[N * N];
static float x[N];
static float y[N];
static fftw_complex signal[1024];
static fftw_complex spectrum[1024];

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int n = N;
    int one = 1;
    int pivots[N];
    int info;
    for (int i = 0; i < N * N; i++) {
        a[i] = b[i] = i % (N + 1) ? 1.0 / (i + 1) : 3;
        x[i % N] = y[i % N] = (float)i / 7;
        signal[i][0] = a[i];
    }
    cblas_saxpy(N, 0.3F, x, 1, y, 1);
    printf("%a\n", sdot_(&n, x, &one, y, &one));
    cblas_dtrsm(ROW_MAJOR, RIGHT, LOWER, NO_TRANSPOSE, NON_UNIT, 5, N, 0.7, a, N, b, N);
    dgetrf_(&n, &n, a, &n, pivots, &info);
    fftw_plan plans[] = {fftw_plan_dft_1d(1024, signal, spectrum, FFTW_FORWARD, FFTW_ESTIMATE),
                         fftw_plan_dft_r2c_2d(16, 16, a, signal, FFTW_ESTIMATE),
                         fftw_plan_many_dft(1, (int[]){8}, 3, signal, NULL, 1, 8, spectrum, NULL, 1,
                                            8, FFTW_FORWARD, FFTW_ESTIMATE)};
    for (int i = 0; i < 3; i++) {
        fftw_execute(plans[i]);
        fftw_destroy_plan(plans[i]);
    }
    printf("%a %a %a %a\n", b[7], a[N * N - 1], spectrum[3][1], spectrum[99][0]);
    return MPI_Finalize();
}
