/*
 * This program makes as many millions of MPI calls as it is told, and stalls on rank 1 once, near
 * the end.
 */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

enum { CALLS_IN_A_STEP = 100000 };

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    long steps = strtol(argv[1], NULL, 10) * (1000000 / CALLS_IN_A_STEP);
    for (long step = 0; step < steps; step++) {
        for (int i = 1; i < CALLS_IN_A_STEP; i++)
            MPI_Barrier(MPI_COMM_SELF);
        if (rank == 1 && step == steps * 9 / 10)
            sleep(2);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
