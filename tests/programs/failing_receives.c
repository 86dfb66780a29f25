/*
 * This program completes two receives in every way, with one or both truncated, and prints all that
 * can be seen.
 */
#include <mpi.h>
#include <stdio.h>

enum way { WAIT, WAITANY, WAITSOME, WAITALL, TEST, TESTANY, TESTSOME, TESTALL, WAYS };

static void on_error(MPI_Comm *comm, int *error, ...)
{
    int class;
    MPI_Error_class(*error, &class);
    printf(" handler(%d, %d)", *comm == MPI_COMM_WORLD, class);
}

static int complete(enum way way, MPI_Request requests[2], MPI_Status *one, MPI_Status *all)
{
    int flag;
    int indices[2];
    switch (way) {
    case WAIT:
        return MPI_Wait(requests, one);
    case WAITANY:
        return MPI_Waitany(2, requests, indices, one);
    case WAITSOME:
        return MPI_Waitsome(2, requests, &flag, indices, all);
    case WAITALL:
        return MPI_Waitall(2, requests, all);
    case TEST:
        return MPI_Test(requests, &flag, one);
    case TESTANY:
        return MPI_Testany(2, requests, indices, &flag, one);
    case TESTSOME:
        return MPI_Testsome(2, requests, &flag, indices, all);
    default:
        return MPI_Testall(2, requests, &flag, all);
    }
}

static void receive(enum way way, int persistent, int ignores)
{
    static char buffers[2][8];
    MPI_Request requests[2];
    MPI_Status statuses[2] = {0};
    for (int i = 0; i < 2; i++) {
        if (persistent)
            MPI_Recv_init(buffers[i], 8, MPI_BYTE, 0, i, MPI_COMM_WORLD, &requests[i]);
        else
            MPI_Irecv(buffers[i], 8, MPI_BYTE, 0, i, MPI_COMM_WORLD, &requests[i]);
        if (persistent)
            MPI_Start(&requests[i]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("way %d, persistent %d, ignores %d:", way, persistent, ignores);
    int result;
    if (ignores)
        result = complete(way, requests, MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE);
    else
        result = complete(way, requests, statuses, statuses);
    int class;
    MPI_Error_class(result, &class);
    printf(" returned %d", class);
    for (int i = 0; i < 2; i++) {
        MPI_Error_class(statuses[i].MPI_ERROR, &class);
        printf(" (null %d, tag %d, error %d)", requests[i] == MPI_REQUEST_NULL, statuses[i].MPI_TAG,
               class);
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        if (requests[i] != MPI_REQUEST_NULL)
            MPI_Request_free(&requests[i]);
    }
    printf("\n");
}

int main(int argc, char **argv)
{
    static char message[64];
    int rank;
    MPI_Errhandler handler;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    for (int i = 0; i < 3 * 4 * WAYS; i++) {
        if (rank == 1) {
            receive(i / 4 % WAYS, i & 1, i >> 1 & 1);
            continue;
        }
        MPI_Barrier(MPI_COMM_WORLD);
        int too_long = i / (4 * WAYS) + 1; /* a bit for each message */
        MPI_Ssend(message, too_long & 1 ? 64 : 8, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        MPI_Ssend(message, too_long & 2 ? 64 : 8, MPI_BYTE, 1, 1, MPI_COMM_WORLD);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
