/* Four threads a rank each exchange 2,000 messages, and a request ends on another thread. */
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>

enum { THREADS = 4, ROUNDS = 2000 };

static int other;
static int late_inbox[THREADS];
static MPI_Request late[THREADS];

static void *exchange(void *argument)
{
    int tag = (int)(intptr_t)argument;
    int out[THREADS] = {0};
    int in[THREADS];
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request requests[2];
        MPI_Irecv(in, THREADS, MPI_INT, MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(out, tag + 1, MPI_INT, other, tag, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Irecv(&late_inbox[tag], 1, MPI_INT, other, 100 + tag, MPI_COMM_WORLD, &late[tag]);
    return NULL;
}

int main(int argc, char **argv)
{
    int provided;
    int rank;
    int ranks;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    other = ranks - 1 - rank;
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, exchange, (void *)i);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        MPI_Send(&rank, 1, MPI_INT, other, 100 + i, MPI_COMM_WORLD);
    }
    MPI_Waitall(THREADS, late, MPI_STATUSES_IGNORE);
    MPI_Finalize();
    return provided != MPI_THREAD_MULTIPLE;
}
