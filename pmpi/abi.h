/*
 * This header gives a back end its view of the MPI library. Files that include this header are
 * compiled once for each ABI, with ABI set to its name. None of them is linked to MPI: all goes
 * through `pmpi`.
 */
#pragma once

#include "pmpi/dispatch.h"
#include "pmpi/mpi_library.h"

#include <mpi.h>
#include <stddef.h>

#define ABI_QUOTED(name) #name
#define ABI_NAME_OF(name) ABI_QUOTED(name)
#define ABI_NAME ABI_NAME_OF(ABI)
/* This goes after a declaration, and keeps the back ends' symbols apart. */
#define PER_ABI(name) __asm__(ABI_NAME "_" #name) HIDDEN

/* Open MPI's predefined handles are addresses in its library. */
#ifdef OMPI_PREDEFINED_GLOBAL
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) ((type)mpi_library_symbol(#global))
#endif

/* clang-format off */
#define PMPI_FUNCTIONS(X) \
    X(Cart_shift) X(Cartdim_get) X(Comm_create) X(Comm_free) X(Comm_get_errhandler) \
    X(Comm_get_name) X(Comm_get_parent) X(Comm_group) X(Comm_rank) X(Comm_remote_group) \
    X(Comm_set_errhandler) X(Comm_size) X(Comm_split) X(Comm_split_type) X(Comm_test_inter) \
    X(Dist_graph_neighbors_count) X(Errhandler_free) X(Error_class) X(Get_count) \
    X(Get_elements_x) X(Graph_neighbors_count) X(Grequest_complete) X(Grequest_start) \
    X(Group_free) X(Group_size) X(Group_translate_ranks) X(Iallreduce) X(Ibarrier) X(Ibcast) \
    X(Iexscan) X(Irecv) X(Isend) X(Request_free) X(Request_get_status) X(Test) X(Test_cancelled) \
    X(Topo_test) X(Type_size_x) X(Waitall)
/* clang-format on */

struct pmpi {
#define X(name) __typeof__(PMPI_##name) *(name);
    PMPI_FUNCTIONS(X)
#undef X
    /* The predefined handles that wrappers use, looked up once. */
    MPI_Comm world;
    MPI_Comm self;
    MPI_Comm comm_null;
    MPI_Request request_null;
    MPI_Datatype byte;
};

extern struct pmpi pmpi PER_ABI(pmpi);
extern const struct wrapper wrappers[WRAPPED_COUNT] PER_ABI(wrappers);

/* Returns false if the library lacks any of the functions. */
static inline bool pmpi_load(void)
{
    bool complete = true;
#define X(name) \
    complete &= (pmpi.name = (__typeof__(pmpi.name))mpi_library_symbol("PMPI_" #name)) != NULL;
    PMPI_FUNCTIONS(X)
#undef X
    pmpi.world = MPI_COMM_WORLD;
    pmpi.self = MPI_COMM_SELF;
    pmpi.comm_null = MPI_COMM_NULL;
    pmpi.request_null = MPI_REQUEST_NULL;
    pmpi.byte = MPI_BYTE;
    return complete;
}

#define HANDLE(handle) ((uintptr_t)(handle))
