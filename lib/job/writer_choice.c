#include "lib/job/writer_choice.h"

#include "lib/job/local_ranks.h"
#include "lib/process/headroom.h"
#include "lib/process/process_facts.h"
#include "lib/settings/settings.h"
#include "lib/spool/spool.h"

/*
 * These are generous, since the need depends on the MPI and the HDF5, and the other ways are only
 * slower.
 */
enum {
    MESSAGES_BYTES = 8 << 20,
    MESSAGES_DESCRIPTORS = 8,
    WRITER_MAPPED_BYTES = 256 << 20,
    WRITER_RESIDENT_BYTES = 48 << 20,
    WRITER_DESCRIPTORS = 32,
    WRITER_BYTES_PER_SPOOL_BYTE = 4,
    MOST_RANKS_OF_SMALL_JOB = 256,
};

bool writer_choice_can_communicate(void)
{
    return headroom_can_map(MESSAGES_BYTES) && headroom_can_open(MESSAGES_DESCRIPTORS) &&
           headroom_cgroup().room_bytes >= MESSAGES_BYTES;
}

static bool suits_rank(int ranks)
{
    /* The writer stays mapped, and a program that goes on may need that room later. */
    if (settings.writer == WRITER_AUTO && ranks <= MOST_RANKS_OF_SMALL_JOB &&
        headroom_mapping_is_limited())
        return false;
    size_t spool_bytes = spool ? spool->used_bytes : 0;
    return settings.writer != WRITER_SERIAL && !process_facts_output_is_discarded() &&
           headroom_can_map(WRITER_MAPPED_BYTES + WRITER_BYTES_PER_SPOOL_BYTE * spool_bytes) &&
           headroom_can_open(WRITER_DESCRIPTORS);
}

/*
 * Ranks that share a core spin in MPI-IO's collective calls while the one they wait for cannot run.
 */
static bool suits_node(void)
{
    if (!spool || !local_ranks_claim(spool_place()->folder, "choice"))
        return true;
    struct local_ranks local = local_ranks_scan(spool_place()->folder, NULL);
    int cores = CPU_COUNT(&local.cores);
    return (settings.writer == WRITER_PARALLEL || !cores || local.ranks <= cores) &&
           headroom_cgroup().room_bytes >= (int64_t)local.ranks * WRITER_RESIDENT_BYTES +
                                               WRITER_BYTES_PER_SPOOL_BYTE * local.spool_bytes;
}

bool writer_choice_is_parallel(const struct process_group *world)
{
    int64_t objects = !suits_rank(world->size) || !suits_node();
    world->reduce(world, REDUCE_MAX, &objects, 1);
    return !objects;
}
