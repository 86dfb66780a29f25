/*
 * This is a contender for run.py, on two ranks: `mpi_workloads PIPES`. Given a number instead, it
 * makes that many calls a rank, and prints the time of MPI_Finalize and the peak memory as JSON.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

enum { CALLS = 20000 };

static int rank;
static double message;
static double reply;

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void to_self(long calls)
{
    for (long i = 0; i < calls; i++)
        MPI_Sendrecv(&message, 1, MPI_DOUBLE, rank, 0, &reply, 1, MPI_DOUBLE, rank, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void ping_pong(long calls)
{
    for (long i = 0; i < calls; i++) {
        if (i % 2 == rank)
            MPI_Send(&message, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(&reply, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void probe(long calls)
{
    int found;
    for (long i = 0; i < calls; i++)
        MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

static void serve(const char *pipes)
{
    char line[4096];
    snprintf(line, sizeof line, "%s.%d", pipes, rank);
    FILE *requests = fopen(line, "r");
    while (requests && fgets(line, sizeof line, requests)) {
        MPI_Barrier(MPI_COMM_WORLD);
        double start_s = now_s();
        if (strstr(line, "sendrecv"))
            to_self(CALLS);
        else if (strstr(line, "ping_pong"))
            ping_pong(CALLS);
        else
            probe(CALLS);
        if (rank == 0)
            printf("ns %f\n", (now_s() - start_s) * 1e9);
        fflush(stdout);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    long calls = strtol(argv[1], NULL, 10);
    if (calls)
        ping_pong(calls);
    else
        serve(argv[1]);
    double start_s = now_s();
    MPI_Finalize();
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (rank == 0)
        printf("{\"finalize_s\": %f, \"peak_mib\": %f}\n", now_s() - start_s,
               (double)usage.ru_maxrss / 1024);
    return 0;
}
