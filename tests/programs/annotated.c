/*
 * Ranks work 20 ms in a region, and send 3 messages, 1 of them in a pause. This file is also
 * compiled as C++.
 */
#include <mpi.h>
#include <mpyprof.h>
#include <unistd.h>

static void exchange(int rank)
{
    int value = 0;
    MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    int rank;
    mpyprof_push("whole");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    {
#ifdef __cplusplus
        mpyprof::region scope("solve");
#else
        mpyprof_push("solve");
#endif
        usleep(20000);
        exchange(rank);
#ifndef __cplusplus
        mpyprof_pop("solve");
#endif
    }
    mpyprof_pause();
    usleep(300000);
    exchange(rank);
    mpyprof_resume();
    mpyprof_mark("resumed");
    exchange(rank);
    mpyprof_pop("never pushed");
    mpyprof_pop(NULL);
    return MPI_Finalize();
}
