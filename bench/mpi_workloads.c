/*
 * Prints, as JSON, the nanoseconds per MPI call of each workload; on two ranks.
 * With a number, makes that many calls a rank instead, and times MPI_Finalize.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

enum { CALLS = 100000, REPEATS = 5 };

static int rank;
static double message, reply;

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void to_self(long calls)
{
    for (long i = 0; i < calls; i++)
        MPI_Sendrecv(&message, 1, MPI_DOUBLE, rank, 0, &reply, 1, MPI_DOUBLE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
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

static double best_ns(void (*workload)(long))
{
    double best_s = 1e9;
    for (int i = 0; i < REPEATS; i++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double start_s = now_s();
        workload(CALLS);
        double taken_s = now_s() - start_s;
        best_s = taken_s < best_s ? taken_s : best_s;
    }
    return best_s / CALLS * 1e9;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double self_ns = 0, ping_pong_ns = 0, probe_ns = 0;
    if (argc > 1) {
        ping_pong(strtol(argv[1], NULL, 10));
    } else {
        self_ns = best_ns(to_self);
        ping_pong_ns = best_ns(ping_pong);
        probe_ns = best_ns(probe);
    }
    double start_s = now_s();
    MPI_Finalize();
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (rank == 0)
        printf("{\"sendrecv\": %f, \"ping_pong\": %f, \"iprobe\": %f, \"finalize_s\": %f, \"peak_mib\": %f}\n", self_ns,
               ping_pong_ns, probe_ns, now_s() - start_s, (double)usage.ru_maxrss / 1024);
    return 0;
}
