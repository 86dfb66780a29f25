/* `limited [memory|data|descriptors AMOUNT RANK]` leaves RANK that much at MPI_Finalize. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static rlim_t bytes_used(const char *key)
{
    char line[256];
    rlim_t bytes = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, key, strlen(key)) == 0)
            bytes = strtoul(line + strlen(key), NULL, 10) << 10;
    if (status)
        fclose(status);
    return bytes;
}

static void leave(const char *what, rlim_t amount)
{
    int resource = RLIMIT_NOFILE;
    rlim_t limit = 0;
    if (strcmp(what, "descriptors") == 0) {
        for (; amount; limit++)
            amount -= fcntl((int)limit, F_GETFD) < 0;
    } else if (strcmp(what, "data") == 0) {
        resource = RLIMIT_DATA;
        limit = bytes_used("VmData:") + (amount << 20);
    } else {
        resource = RLIMIT_AS;
        limit = bytes_used("VmSize:") + (amount << 20);
    }
    setrlimit(resource, &(struct rlimit){limit, limit});
}

int main(int argc, char **argv)
{
    int rank;
    int sum = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < 3; i++) {
        sum += rank + 1;
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    if (argc == 4 && rank == strtol(argv[3], NULL, 10))
        leave(argv[1], strtoul(argv[2], NULL, 10));
    int result = MPI_Finalize();
    printf("%d\n", sum);
    return result;
}
