/*
 * This program asks what its MPI offers, as portable programs do. Without WITH_MPI it has no MPI.
 */
#include <dlfcn.h>
#include <stdio.h>

#ifdef WITH_MPI
#include <mpi.h>
extern int MPI_Send_c() __attribute__((weak));
extern int MPI_Isendrecv() __attribute__((weak));

int main(void)
{
    /* This address is taken before the first MPI call, when nothing can yet be known of the MPI. */
    int (*early)(void *, MPI_Count, MPI_Datatype, int, MPI_Comm) =
        (int (*)(void *, MPI_Count, MPI_Datatype, int, MPI_Comm))dlsym(RTLD_DEFAULT, "MPI_Bcast_c");
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int value = rank + 40;
    if (early)
        early(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    else
        MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    printf("%d %d %d %d\n", !!MPI_Send_c, !!MPI_Isendrecv, !!dlsym(RTLD_DEFAULT, "MPI_Recv_c"),
           value);
    return MPI_Finalize();
}
#else
extern int MPI_Init(void *, void *) __attribute__((weak));

int main(void)
{
    return printf("%d\n", !!MPI_Init) < 0;
}
#endif
