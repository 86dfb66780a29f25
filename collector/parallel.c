/*
 * This file is the entry point of the parallel writer, which is built for each MPI that has a
 * parallel HDF5.
 */
#include "collector/collector.h"
#include "collector/guarded_writes.h"

#include <errno.h>
#include <mpi.h>
#include <string.h>

EXPORTED collect_function mpyprof_collect;

/*
 * Returns false if memory ran out. Otherwise the trace would lack what the spool has, and the spool
 * would still be removed.
 */
static bool load_own_rank(struct rank *rank, struct spool_inputs *inputs,
                          const struct collect_order *order)
{
    struct failure ignored = {""};
    errno = 0;
    if (order->folder)
        spool_inputs_add_folder(inputs, order->folder, order->owner_pid, &ignored);
    for (size_t i = 0; i < inputs->list.count && !rank->processes.count; i++)
        if (inputs->list.items[i].header.rank >= 0)
            rank_load(rank, &inputs->list.items[i], inputs, &ignored);
    return errno != ENOMEM;
}

bool mpyprof_collect(struct collect_order *order)
{
    const struct process_group *group = order->group;
    /* MPI-IO would take what comes before a colon for the name of a file system. */
    if (!process_group_agree(group, group->rank != 0 || !strchr(order->trace, ':'),
                             &order->failure))
        return false;
    struct spool_inputs inputs = {0};
    struct rank rank = {0};
    bool loaded = load_own_rank(&rank, &inputs, order);

    struct collection collection = {.group = group,
                                    .ranks = &rank,
                                    .rank_count = 1,
                                    .access = trace_file_access(),
                                    .collective = H5Pcreate(H5P_DATASET_XFER),
                                    .trace = order->trace,
                                    .has_failed = guarded_writes_failed,
                                    .write_apart = guarded_writes_open_apart,
                                    .add_symbols = order->add_symbols};
    MPI_Info hints;
    MPI_Info_create(&hints);
    /* After a failed write, ROMIO's sieving keeps a lock and its aggregators leave the others. */
    MPI_Info_set(hints, "romio_ds_write", "disable");
    MPI_Info_set(hints, "romio_cb_write", "disable");
    bool ready = H5Pset_fapl_mpio(collection.access, (MPI_Comm)group->comm, hints) >= 0 &&
                 H5Pset_dxpl_mpio(collection.collective, H5FD_MPIO_COLLECTIVE) >= 0 &&
                 guarded_writes_cover_filters(collection.collective);
    MPI_Info_free(&hints);
    bool written = process_group_agree(group, loaded && ready, &order->failure) &&
                   collector_write(&collection, &order->failure);
    H5Pclose(collection.collective);
    H5Pclose(collection.access);
    rank_free(&rank);
    spool_inputs_free(&inputs);
    return written;
}
