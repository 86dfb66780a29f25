/*
 * This program exits from a signal handler, at whatever point of a stream of MPI calls the alarm
 * finds it.
 */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void on_alarm(int number)
{
    (void)number;
    exit(8); /* NOLINT(bugprone-signal-handler): programs do */
}

int main(void)
{
    MPI_Init(NULL, NULL);
    signal(SIGALRM, on_alarm);
    ualarm(20000, 0);
    for (;;)
        MPI_Barrier(MPI_COMM_WORLD);
}
