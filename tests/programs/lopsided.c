/* In `lopsided COUNT`, rank 1 sends itself COUNT messages. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    long count = 0;
    if (rank == 1)
        count = strtol(argv[1], NULL, 10);
    for (long left = count; left > 0; left--)
        MPI_Sendrecv(&left, 1, MPI_LONG, 1, 0, &(long){0}, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
