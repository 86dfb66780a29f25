#include "pmpi/handles.h"

#include "lib/record/episode.h"

#include <stdlib.h>

THREAD_LOCAL struct recent_comm handles_recent;

/* Frees the group, and returns a hash of its ranks in MPI_COMM_WORLD. */
static uint64_t take_group(MPI_Group group, struct peers *peers)
{
    GUARD_SCOPE();
    int size = 0;
    pmpi.Group_size(group, &size);
    *peers = (struct peers){.table = NULL, .first = PEER_OUTSIDE, .stride = 0, .count = size};
    uint64_t hash = 0;
    int *own = calloc(2 * (size_t)size + 1, sizeof *own);
    if (own) {
        int *world_ranks = own + size;
        for (int i = 0; i < size; i++)
            own[i] = i;
        MPI_Group world;
        pmpi.Comm_group(pmpi.world, &world);
        pmpi.Group_translate_ranks(group, size, own, world, world_ranks);
        pmpi.Group_free(&world);
        for (int i = 0; i < size; i++)
            if (world_ranks[i] == MPI_UNDEFINED)
                world_ranks[i] = PEER_OUTSIDE;
        *peers = peers_from(world_ranks, size);
        hash = hash_bytes(0, world_ranks, (size_t)size * sizeof *world_ranks);
    }
    free(own);
    pmpi.Group_free(&group);
    return hash;
}

bool handles_add_comm(MPI_Comm comm, const uint64_t *origin, struct communicator *made)
{
    if (comm == pmpi.comm_null)
        return false;
    int inter = 0;
    int length = 0;
    MPI_Group group;
    *made = (struct communicator){0};
    pmpi.Comm_test_inter(comm, &inter);
    pmpi.Comm_rank(comm, &made->rank);
    pmpi.Comm_size(comm, &made->size);
    made->inter = inter;
    if (comm == pmpi.world) {
        made->peers = (struct peers){.table = NULL, .first = 0, .stride = 1, .count = made->size};
    } else {
        pmpi.Comm_group(comm, &group);
        made->members = take_group(group, &made->peers);
    }
    if (inter) {
        pmpi.Comm_remote_group(comm, &group);
        made->members += take_group(group, &made->peers);
    }
    char name[MPI_MAX_OBJECT_NAME + 1] = "";
    pmpi.Comm_get_name(comm, name, &length);
    if (!origin && episode_is_used)
        communicators_add_earlier(HANDLE(comm), made, name);
    else
        communicators_add(HANDLE_COMM, HANDLE(comm), made, origin, name);
    return true;
}

void handles_start(void)
{
    MPI_Comm predefined[] = {pmpi.world, MPI_COMM_SELF, pmpi.comm_null};
    pmpi.Comm_get_parent(&predefined[2]);
    struct communicator made;
    for (uint64_t i = 0; i < 3; i++)
        handles_add_comm(predefined[i], &i, &made);
}

bool handles_refresh_recent(MPI_Comm comm)
{
    uint64_t generation = communicators_generation;
    if (!communicators_find(HANDLE_COMM, HANDLE(comm), &handles_recent.communicator))
        return false;
    handles_recent.generation = generation;
    handles_recent.handle = HANDLE(comm);
    return true;
}

const struct communicator *handles_comm(MPI_Comm comm)
{
    static const struct communicator unknown;
    struct communicator made;
    if (!handles_known_comm(comm))
        handles_add_comm(comm, NULL, &made);
    const struct communicator *known = handles_known_comm(comm);
    if (!known)
        return &unknown;
    return known;
}

int64_t handles_sum_for_neighbours(MPI_Comm comm, int rank, struct amounts amounts)
{
    int topology = MPI_UNDEFINED;
    int count = 0;
    int sources;
    int weighted;
    pmpi.Topo_test(comm, &topology);
    if (topology == MPI_CART)
        pmpi.Cartdim_get(comm, &count);
    else if (topology == MPI_GRAPH)
        pmpi.Graph_neighbors_count(comm, rank, &count);
    else if (topology == MPI_DIST_GRAPH)
        pmpi.Dist_graph_neighbors_count(comm, &sources, &count, &weighted);
    if (topology != MPI_CART)
        return payload_sum(amounts, count);
    int64_t sum = 0;
    for (int dimension = 0; dimension < count; dimension++) {
        int sides[2] = {MPI_PROC_NULL, MPI_PROC_NULL};
        pmpi.Cart_shift(comm, dimension, 1, &sides[0], &sides[1]);
        for (int side = 0; side < 2; side++)
            if (sides[side] != MPI_PROC_NULL)
                sum += payload_amount(amounts, 2 * dimension + side);
    }
    return sum;
}
