/* Passes 1,000 messages of 800 bytes round a ring. Build it with mpicc; it needs no change. */
#include <mpi.h>
#include <stdio.h>

enum { ROUNDS = 1000, VALUES = 100 };

int main(int argc, char **argv)
{
    int rank;
    int ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    double values[VALUES] = {0};
    double total = 0;
    for (int round = 0; round < ROUNDS; round++) {
        values[0] += 1;
        MPI_Sendrecv_replace(values, VALUES, MPI_DOUBLE, (rank + 1) % ranks, 0,
                             (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Reduce(values, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%.0f hops\n", total);
    MPI_Finalize();
    return 0;
}
