/*
 * This program passes a message in every way, on two ranks. The message with tag t holds t ints.
 * Both ranks use a communicator in which their order is reversed.
 */
#include <mpi.h>
#include <stdlib.h>

enum { MANY = 40, LONGEST = 200, POLLS = 1000 };

static MPI_Comm comm;
static int other;
static int data[LONGEST];
static int inbox[MANY][LONGEST];

static void send_all(void)
{
    MPI_Request requests[MANY];
    static char attached[8192];
    void *detached;
    int size;
    MPI_Send(data, 1, MPI_INT, other, 1, comm);
    MPI_Ssend(data, 2, MPI_INT, other, 2, comm);
    MPI_Buffer_attach(attached, sizeof attached);
    MPI_Bsend(data, 3, MPI_INT, other, 3, comm);
    MPI_Buffer_detach(&detached, &size);
    MPI_Barrier(comm);
    MPI_Rsend(data, 4, MPI_INT, other, 4, comm);
    for (int tag = 5; tag <= 13; tag++)
        MPI_Isend(data, tag, MPI_INT, other, tag, comm, &requests[tag - 5]);
    MPI_Waitall(9, requests, MPI_STATUSES_IGNORE);
    MPI_Send_init(data, 14, MPI_INT, other, 14, comm, requests);
    for (int round = 0; round < 3; round++) {
        MPI_Start(requests);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(requests);
    for (int i = 0; i < MANY; i++)
        MPI_Issend(data, 100 + i, MPI_INT, other, 100 + i, comm, &requests[i]);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
}

static MPI_Request *post(int tag, MPI_Request *request)
{
    MPI_Irecv(inbox[0], LONGEST, MPI_INT, MPI_ANY_SOURCE, tag, comm, request);
    return request;
}

static void receive_by_request(void)
{
    MPI_Request pair[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    int done = 0;
    int index;
    int indices[2];
    MPI_Wait(post(MPI_ANY_TAG, &pair[1]), MPI_STATUS_IGNORE);
    post(6, &pair[1]);
    MPI_Waitany(2, pair, &index, MPI_STATUS_IGNORE);
    post(7, &pair[1]);
    MPI_Waitsome(2, pair, &done, indices, MPI_STATUSES_IGNORE);
    for (post(8, &pair[1]), done = 0; !done;)
        MPI_Test(&pair[1], &done, MPI_STATUS_IGNORE);
    for (post(9, &pair[1]), done = 0; !done;)
        MPI_Testany(2, pair, &index, &done, MPI_STATUS_IGNORE);
    for (post(10, &pair[1]), done = 0; !done;)
        MPI_Testall(2, pair, &done, MPI_STATUSES_IGNORE);
    for (post(11, &pair[1]), done = 0; !done;)
        MPI_Testsome(2, pair, &done, indices, MPI_STATUSES_IGNORE);
}

static void receive_all(void)
{
    MPI_Request requests[MANY];
    MPI_Message message;
    int found = 0;
    MPI_Recv(inbox[0], LONGEST, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
    MPI_Probe(other, 2, comm, MPI_STATUS_IGNORE);
    MPI_Recv(inbox[0], LONGEST, MPI_INT, other, 2, comm, MPI_STATUS_IGNORE);
    MPI_Recv(inbox[0], LONGEST, MPI_INT, other, 3, comm, MPI_STATUS_IGNORE);
    post(4, requests);
    MPI_Barrier(comm);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    receive_by_request();
    MPI_Mprobe(MPI_ANY_SOURCE, 12, comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(inbox[0], LONGEST, MPI_INT, &message, MPI_STATUS_IGNORE);
    while (!found)
        MPI_Improbe(other, 13, comm, &found, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(inbox[0], LONGEST, MPI_INT, &message, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Recv_init(inbox[0], LONGEST, MPI_INT, MPI_ANY_SOURCE, 14, comm, requests);
    for (int round = 0; round < 3; round++) {
        MPI_Startall(1, requests);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
    }
    MPI_Wait(requests, MPI_STATUS_IGNORE); /* idle: nothing arrives */
    MPI_Request_free(requests);
    for (int i = 0; i < MANY; i++)
        MPI_Irecv(inbox[i], LONGEST, MPI_INT, other, 100 + i, comm, &requests[i]);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
}

static void do_what_moves_nothing(void)
{
    MPI_Request request;
    int found;
    MPI_Send(data, 1, MPI_INT, MPI_PROC_NULL, 0, comm);
    MPI_Recv(data, 1, MPI_INT, MPI_PROC_NULL, 0, comm, MPI_STATUS_IGNORE);
    MPI_Cancel(post(99, &request));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < POLLS; i++)
        MPI_Iprobe(other, 98, comm, &found, MPI_STATUS_IGNORE);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    if (MPI_Send(data, 1, MPI_INT, 7, 0, comm) == MPI_SUCCESS)
        abort();
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &other);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -other, &comm);
    MPI_Comm_set_name(comm, "reversed");
    if (other == 0)
        send_all();
    else
        receive_all();
    for (int round = 0; round < 2; round++)
        MPI_Sendrecv(data, 15, MPI_INT, other, 15, inbox[0], LONGEST, MPI_INT, other, 15, comm,
                     MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(data, 16, MPI_INT, other, 16, other, 16, comm, MPI_STATUS_IGNORE);
    do_what_moves_nothing();
    MPI_Comm_free(&comm);
    MPI_Finalize();
    return 0;
}
