#include "collector/guarded_writes.h"

#include "common/compiler.h"

#include <mpi.h>

static bool failed;
static bool opens_apart;
static bool leaves_size_to_another;

void guarded_writes_open_apart(void)
{
#ifndef OPEN_MPI
    opens_apart = true;
#endif
}

/* To open a file together, ROMIO has rank 0 receive every rank's host name in turn. */
EXPORTED int mpyprof_guarded_MPI_File_open(MPI_Comm comm, const char *name, int mode,
                                           MPI_Info hints, MPI_File *file)
{
    if (!opens_apart)
        return MPI_File_open(comm, name, mode, hints, file);
    int result = MPI_File_open(MPI_COMM_SELF, name, mode, hints, file);
    int worst = result;
    int rank = 0;
    MPI_Comm_rank(comm, &rank);
    leaves_size_to_another = rank != 0;
    MPI_Allreduce(&result, &worst, 1, MPI_INT, MPI_MAX, comm);
    if (worst != MPI_SUCCESS && result == MPI_SUCCESS)
        MPI_File_close(file);
    return worst == MPI_SUCCESS ? MPI_SUCCESS : MPI_ERR_IO;
}

bool guarded_writes_failed(void)
{
    return failed;
}

static H5Z_cb_return_t on_filter_failure(H5Z_filter_t filter, void *bytes, size_t size,
                                         void *unused)
{
    (void)filter, (void)bytes, (void)size, (void)unused;
    failed = true;
    return H5Z_CB_CONT;
}

bool guarded_writes_cover_filters(hid_t transfer)
{
    return H5Pset_filter_callback(transfer, on_filter_failure, NULL) >= 0;
}

static int as_written(int result, int count, MPI_Datatype type, MPI_Status *status)
{
    MPI_Count size = 0;
    MPI_Count written = 0;
    MPI_Type_size_x(type, &size);
    if (result == MPI_SUCCESS && status != MPI_STATUS_IGNORE)
        MPI_Get_elements_x(status, MPI_BYTE, &written);
    if (result != MPI_SUCCESS || (status != MPI_STATUS_IGNORE && written < count * size)) {
        failed = true;
        if (status != MPI_STATUS_IGNORE)
            MPI_Status_set_elements_x(status, MPI_BYTE, count * size);
    }
    return MPI_SUCCESS;
}

EXPORTED int mpyprof_guarded_MPI_File_write_at(MPI_File file, MPI_Offset offset, const void *bytes,
                                               int count, MPI_Datatype type, MPI_Status *status)
{
    return as_written(MPI_File_write_at(file, offset, bytes, count, type, status), count, type,
                      status);
}

EXPORTED int mpyprof_guarded_MPI_File_write_at_all(MPI_File file, MPI_Offset offset,
                                                   const void *bytes, int count, MPI_Datatype type,
                                                   MPI_Status *status)
{
    return as_written(MPI_File_write_at_all(file, offset, bytes, count, type, status), count, type,
                      status);
}

EXPORTED int mpyprof_guarded_MPI_File_set_size(MPI_File file, MPI_Offset size)
{
    failed |= !leaves_size_to_another && MPI_File_set_size(file, size) != MPI_SUCCESS;
    return MPI_SUCCESS;
}
