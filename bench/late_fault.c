/*
 * `late_fault STEPS` makes halo exchanges and all-reduces. The last rank is slow in the last
 * quarter.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    int rank;
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    long steps = strtol(argv[1], NULL, 10);
    for (long step = 0; step < steps; step++) {
        double sent = 0;
        double received[2];
        double until_s = MPI_Wtime() + 1e-5;
        while (rank == size - 1 && step > steps * 3 / 4 && MPI_Wtime() < until_s)
            continue;
        MPI_Request requests[4];
        MPI_Status statuses[4];
        for (int side = 0; side < 2; side++) {
            int away = side ? 1 : size - 1;
            MPI_Irecv(&received[side], 1, MPI_DOUBLE, (rank + size - away) % size, side,
                      MPI_COMM_WORLD, &requests[side]);
            MPI_Isend(&sent, 1, MPI_DOUBLE, (rank + away) % size, side, MPI_COMM_WORLD,
                      &requests[2 + side]);
        }
        MPI_Waitall(4, requests, statuses);
        MPI_Allreduce(MPI_IN_PLACE, &sent, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    if (rank == 0)
        puts("{}");
    return 0;
}
