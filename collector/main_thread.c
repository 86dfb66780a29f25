#include "collector/main_thread.h"

#include <math.h>

/* The starting thread must be idle for these shares of the job, and of the worker's own time. */
#define IDLE_SHARE_OF_JOB 0.1
#define IDLE_SHARE_OF_WORKER 0.5

struct thread_activity {
    int64_t communication_calls;
    double recorded_ticks;
};

/*
 * A thread that only polls drives MPI's progress or listens for a signal, and is not the program.
 * Nor is the thread on which PyTorch runs a backward pass and its collectives.
 */
static bool is_regular_communication(const struct process *process, uint32_t function)
{
    const struct spool_function *record = process->functions.items[function].record;
    return record->kind == FUNCTION_MPI && !(function_traits(record->kind, record->text) &
                                             (TRAIT_POLLS | TRAIT_STARTS_JOB | TRAIT_ENDS_JOB));
}

static void add_activities(const struct process *process, struct thread_activity *by_track)
{
    FOR_EACH (node, process->nodes) {
        if (process->tracks.items[node->track].data.role != TRACK_OF_THREAD)
            continue;
        if (node->parent < 0 && !(node->data->flags & NODE_FOLDED))
            by_track[node->track].recorded_ticks += (double)node->data->inclusive_ticks;
        if (is_regular_communication(process, node->data->function))
            by_track[node->track].communication_calls += node->data->calls;
    }
}

static double job_ticks(const struct process *process)
{
    const struct spool_header *header = process->header;
    int64_t end_ticks = process_job_end_ticks(process);
    return (double)end_ticks - (double)header->init_ticks;
}

/*
 * Returns the share of the job in which the starting thread neither wanted a core nor communicated.
 */
static double idle_share(const struct process *process, const struct process_track *starter)
{
    const struct spool_header *header = process->header;
    int64_t comm_ticks = process_job_end_comm_ticks(process, starter);
    double busy_share = ((double)comm_ticks - (double)header->init_comm_ticks) / job_ticks(process);
    const struct spool_core_times *first = &header->cores_at_start;
    const struct spool_core_times *last = process_last_core_times(process->header);
    if (first->at_ns && last->at_ns > first->at_ns) {
        double busy_ns = (double)last->running_ns - (double)first->running_ns +
                         (double)last->queued_ns - (double)first->queued_ns;
        busy_share = fmax(busy_share, busy_ns / ((double)last->at_ns - (double)first->at_ns));
    }
    return 1 - busy_share;
}

static int64_t io_ticks_of(const struct process *process, size_t track)
{
    int64_t ticks = 0;
    for (size_t i = 0; i < process->file_uses.count; i++) {
        const struct spool_file_use *use = process->file_uses.items[i];
        int32_t node = process_node_at(process, use->node);
        if (node >= 0 && process->nodes.items[node].track == track && !use->within_mpi)
            ticks += use->sums[FILE_DATA_TIME] + use->sums[FILE_SYNC_TIME] +
                     use->sums[FILE_METADATA_TIME];
    }
    return ticks;
}

/* The two threads take turns, so the rank's communication and I/O are those of both. */
static void hand_over(struct process *process, size_t starter, size_t worker)
{
    struct spool_header *header = process->header;
    struct process_track *tracks = process->tracks.items;
    if (header->finalize_ticks)
        header->finalize_comm_ticks += tracks[worker].data.comm_ticks;
    else
        header->init_comm_ticks -= tracks[starter].data.comm_ticks;
    header->io_ticks += io_ticks_of(process, worker);
    header->main_track = tracks[worker].number;
    tracks[starter].has_handed_over = true;
    /* The scheduler's counts were read for the starting thread, and are unknown for the worker. */
    header->cores_at_start.at_ns = 0;
    if (header->cores_at_end.at_ns)
        header->family_at_end_ns = header->cores_at_end.family_ns;
}

bool main_thread_choose(struct process *process)
{
    const struct process_track *starting_track = process_main_track(process);
    if (!starting_track || process->tracks.count < 2 || !process->header->init_ticks ||
        job_ticks(process) <= 0)
        return true;
    struct thread_activity *by_track = calloc(process->tracks.count, sizeof *by_track);
    if (!by_track)
        return false;
    add_activities(process, by_track);
    size_t starter = (size_t)(starting_track - process->tracks.items);
    size_t worker = starter;
    for (size_t i = 0; i < process->tracks.count; i++)
        if (by_track[i].communication_calls > by_track[worker].communication_calls)
            worker = i;
    double worker_share = by_track[worker].recorded_ticks / job_ticks(process);
    double needed_share = fmax(IDLE_SHARE_OF_JOB, IDLE_SHARE_OF_WORKER * worker_share);
    if (worker != starter && idle_share(process, starting_track) >= needed_share)
        hand_over(process, starter, worker);
    free(by_track);
    return true;
}
