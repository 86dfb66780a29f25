#include "pmpi/mpi_group.h"

#include "lib/process/clock.h"

#include <sched.h>
#include <string.h>

enum { YIELD_FOR_NS = 2000000, NAP_NS = 200000, ASK_AFTER_NS = 500000000 };

/* Returns false if `deadline_ns` of waiting pass first. */
static bool wait_for(MPI_Request *request, int64_t deadline_ns, MPI_Status *status)
{
    int64_t start_ns = clock_system_ns(CLOCK_MONOTONIC);
    for (int done = 0; pmpi.Test(request, &done, status) == MPI_SUCCESS && !done;) {
        int64_t waited_ns = clock_system_ns(CLOCK_MONOTONIC) - start_ns;
        if (waited_ns > deadline_ns)
            return false;
        if (waited_ns < YIELD_FOR_NS)
            sched_yield();
        else
            nanosleep(&(struct timespec){0, NAP_NS}, NULL);
    }
    return true;
}

static void finish(int result, MPI_Request *request)
{
    if (result == MPI_SUCCESS)
        wait_for(request, INT64_MAX, MPI_STATUS_IGNORE);
}

static MPI_Comm comm_of(const struct process_group *group)
{
    return (MPI_Comm)group->comm;
}

static void reduce(const struct process_group *group, enum reduction reduction, int64_t *values,
                   int count)
{
    MPI_Request request;
    __typeof__(pmpi.Iallreduce) start =
        reduction == REDUCE_SUM_BEFORE ? pmpi.Iexscan : pmpi.Iallreduce;
    MPI_Op op = reduction == REDUCE_MAX ? MPI_MAX : MPI_SUM;
    finish(start(MPI_IN_PLACE, values, count, MPI_INT64_T, op, comm_of(group), &request), &request);
    if (reduction == REDUCE_SUM_BEFORE && group->rank == 0)
        memset(values, 0, (size_t)count * sizeof *values);
}

static void broadcast(const struct process_group *group, void *bytes, size_t size, int from)
{
    MPI_Request request;
    finish(pmpi.Ibcast(bytes, (int)size, pmpi.byte, from, comm_of(group), &request), &request);
}

static int shift(const struct process_group *group, int distance, const void *sent, int sent_bytes,
                 void *received, int room_bytes)
{
    int to = (group->rank + group->size + distance) % group->size;
    int from = (group->rank + group->size - distance) % group->size;
    int received_bytes = 0;
    MPI_Request sending;
    MPI_Request receiving;
    MPI_Status status;
    bool sends = sent && pmpi.Isend(sent, sent_bytes, pmpi.byte, to, 0, comm_of(group), &sending) ==
                             MPI_SUCCESS;
    if (received && pmpi.Irecv(received, room_bytes, pmpi.byte, from, 0, comm_of(group),
                               &receiving) == MPI_SUCCESS) {
        wait_for(&receiving, INT64_MAX, &status);
        pmpi.Get_count(&status, pmpi.byte, &received_bytes);
    }
    if (sends)
        wait_for(&sending, INT64_MAX, MPI_STATUS_IGNORE);
    return received_bytes;
}

static struct process_group group_on(MPI_Comm comm);

static struct process_group split(const struct process_group *group, bool by_node, int colour)
{
    MPI_Comm whole = comm_of(group);
    MPI_Comm part;
    if (by_node)
        pmpi.Comm_split_type(comm_of(group), MPI_COMM_TYPE_SHARED, group->rank, MPI_INFO_NULL,
                             &whole);
    pmpi.Comm_split(whole, colour, group->rank, &part);
    if (by_node)
        pmpi.Comm_free(&whole);
    return group_on(part);
}

static void free_group(struct process_group *group)
{
    MPI_Comm comm = comm_of(group);
    pmpi.Comm_free(&comm);
}

static struct process_group group_on(MPI_Comm comm)
{
    struct process_group group = {.rank = 0,
                                  .size = 1,
                                  .comm = HANDLE(comm),
                                  .reduce = reduce,
                                  .broadcast = broadcast,
                                  .shift = shift,
                                  .split = split,
                                  .free = free_group};
    pmpi.Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    pmpi.Comm_rank(comm, &group.rank);
    pmpi.Comm_size(comm, &group.size);
    return group;
}

/*
 * As the last collectives on MPI_COMM_WORLD, these two barriers cannot be mistaken for the
 * program's. A late rank may pass the first on the strength of ranks that have since given up, but
 * not the second.
 */
bool mpi_group_gather(bool (*keeps_waiting)(int64_t waited_ns))
{
    for (int round = 0; round < 2; round++) {
        MPI_Request request;
        if (pmpi.Ibarrier(pmpi.world, &request) != MPI_SUCCESS)
            return false;
        int64_t start_ns = clock_system_ns(CLOCK_MONOTONIC);
        while (!wait_for(&request, ASK_AFTER_NS, MPI_STATUS_IGNORE))
            if (keeps_waiting && !keeps_waiting(clock_system_ns(CLOCK_MONOTONIC) - start_ns))
                return false;
    }
    return true;
}

void mpi_group_world_maxima(int64_t *values, int count)
{
    reduce(&(struct process_group){.comm = HANDLE(pmpi.world)}, REDUCE_MAX, values, count);
}

/* MPI_Comm_dup would run the program's attribute callbacks, perhaps after Python has gone. */
struct process_group mpi_group_of_world(void)
{
    MPI_Group everyone;
    MPI_Comm comm;
    pmpi.Comm_group(pmpi.world, &everyone);
    pmpi.Comm_create(pmpi.world, everyone, &comm);
    pmpi.Group_free(&everyone);
    return group_on(comm);
}
