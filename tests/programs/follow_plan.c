/*
 * This program makes one MPI call for each of its rank's lines in a file. A line is RANK CALL SLOT
 * PEER TAG BYTES.
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { SLOTS = 1024, MOST_BYTES = 2048 };

static MPI_Request requests[SLOTS];
static char outgoing[MOST_BYTES];
static char incoming[SLOTS][MOST_BYTES];

static void make_call(const char *name, int slot, int peer, int tag, int bytes)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request *request = &requests[slot];
    char *room = incoming[slot];
    if (peer < 0)
        peer = MPI_ANY_SOURCE;
    if (tag < 0)
        tag = MPI_ANY_TAG;
#define CALL(function, ...) \
    if (strcmp(name, #function) == 0) \
    MPI_##function(__VA_ARGS__)
    CALL(Barrier, world);
    CALL(Send, outgoing, bytes, MPI_BYTE, peer, tag, world);
    CALL(Ssend, outgoing, bytes, MPI_BYTE, peer, tag, world);
    CALL(Recv, room, bytes, MPI_BYTE, peer, tag, world, MPI_STATUS_IGNORE);
    CALL(Irecv, room, bytes, MPI_BYTE, peer, tag, world, request);
    CALL(Recv_init, room, bytes, MPI_BYTE, peer, tag, world, request);
    CALL(Start, request);
    CALL(Cancel, request);
    CALL(Request_free, request);
    CALL(Wait, request, MPI_STATUS_IGNORE);
    CALL(Waitall, 1, request, MPI_STATUSES_IGNORE);
#if MPI_VERSION >= 4
    CALL(Isendrecv, outgoing, bytes, MPI_BYTE, peer, tag, room, MOST_BYTES, MPI_BYTE,
         MPI_ANY_SOURCE, MPI_ANY_TAG, world, request);
    CALL(Psend_init, outgoing, 1, bytes, MPI_BYTE, peer, tag, world, MPI_INFO_NULL, request);
    CALL(Precv_init, room, 1, bytes, MPI_BYTE, peer, tag, world, MPI_INFO_NULL, request);
    CALL(Pready, 0, *request);
#endif
}

int main(int argc, char **argv)
{
    int rank;
    int caller;
    int slot;
    int peer;
    int tag;
    int bytes;
    char name[32];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    FILE *plan = fopen(argv[1], "r");
    if (!plan)
        return 1;
    /* NOLINTNEXTLINE(cert-err34-c): the test wrote these numbers */
    while (fscanf(plan, "%d %31s %d %d %d %d", &caller, name, &slot, &peer, &tag, &bytes) == 6)
        if (caller == rank)
            make_call(name, slot, peer, tag, bytes);
    fclose(plan);
    return MPI_Finalize();
}
