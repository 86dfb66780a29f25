/* Each rank sends its number of bytes, plus one, ten times to the next, between all-reduces. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    int rank;
    int ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    char *bytes = calloc(2, (size_t)ranks);
    for (int i = 0; i < 10; i++) {
        MPI_Sendrecv(bytes, rank + 1, MPI_BYTE, (rank + 1) % ranks, 0, bytes + ranks, ranks,
                     MPI_BYTE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    free(bytes);
    return MPI_Finalize();
}
