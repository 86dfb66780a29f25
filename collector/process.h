/*
 * This module holds one process's spool, copied, checked and indexed, with its running calls closed
 * at the last sign of life. The process may still be running, and the files may hold any bytes.
 */
#pragma once

#include "collector/spool_inputs.h"

enum { PROCESS_MAX_SAMPLED_THREADS = 1 << 11 };

struct process_function {
    const struct spool_function *record; /* NULL for a number that the spool does not define */
    uint32_t size_bytes;
    bool used;
    int64_t id; /* in the trace; set when names are unified */
};

struct process_node {
    struct spool_node *data;
    int32_t parent; /* an earlier node, or -1 */
    uint32_t track;
    uint32_t site;   /* moved here from above the node's function */
    int64_t samples; /* within it */
    bool has_origin; /* its data's parent is not its caller, but what issued it */
};

struct process_sample {
    const struct spool_sample *data;
    uint32_t function; /* 0 in a root */
    uint32_t place;    /* 0 in a root */
    int32_t parent;    /* an earlier sample, or -1 */
    int32_t node;      /* that its own time went to, or -1 */
    int64_t samples;   /* within it */
    int64_t ticks;     /* within it */
};

struct process_track {
    struct spool_track data; /* in today's layout */
    uint32_t number;
    const struct spool_node *root;
    const struct spool_frame *frames;
    uint32_t depth;
    int64_t end_ticks;               /* of its running calls */
    bool has_handed_over;            /* it started the job, and left the work to the main track */
    ARRAY(struct byte_range) blocks; /* in the events file, in order */
    int64_t filed_records;           /* how many records the blocks stand for */
    bool is_thinned;
};

struct process {
    const struct spool_input *input;
    struct spool_header *header; /* in today's layout */
    char *bytes;                 /* the copy */
    size_t size_bytes;
    int64_t end_ticks;
    int64_t shortest_listed_ticks; /* a shorter call stays off the timeline (children_bound.h) */
    bool damaged;
    bool is_running;
    /*
     * Whether the events file is kept open, since a running process may put a thinned one in its
     * place.
     */
    bool holds_events_file;
    int events_file;
    ARRAY(struct process_function) functions; /* by number */
    ARRAY(struct process_track) tracks;
    ARRAY(struct process_node) nodes;
    ARRAY(const struct spool_communicator *) communicators; /* by number - 1 */
    ARRAY(const struct spool_traffic *) traffic;
    ARRAY(const struct spool_lines *) lines;
    ARRAY(const struct spool_line_sample *) line_samples;
    ARRAY(const struct spool_time_series *) time_series;
    ARRAY(const struct spool_thread_work *) thread_work;
    ARRAY(const struct spool_file_use *) file_uses;
    ARRAY(const struct spool_memory_line *) memory_lines;
    ARRAY(const struct spool_folded_memory_line *) folded_memory_lines;
    ARRAY(const struct spool_pool *) pools;
    ARRAY(const struct spool_submission *) submissions;
    ARRAY(const struct spool_task *) tasks;
    int32_t *node_by_offset;

    ARRAY(struct process_sample) samples;
    struct map sample_by_offset;      /* index + 1 */
    struct spool_node *sampled_nodes; /* what the spool has no node for, but the samples do */

    const struct map *nccl_members; /* from nccl_members.h */
};

bool process_load(struct process *process, const struct spool_input *input,
                  struct failure *failure);
/* Adds the sampled paths to the call trees. Returns false when out of memory. */
bool process_merge_samples(struct process *process);
/* Gives their times to the calls that were only counted. Returns false when out of memory. */
bool process_time_counted_calls(struct process *process);
/* Estimates what recording has cost the process. */
int64_t process_overhead_ticks(const struct process *process);
/* Moves the process's largest tables to its input's spill. Its samples must have been merged. */
void process_spill(struct process *process);
void process_free(struct process *process);

/* Returns the items at `offset`, or NULL unless `count` aligned items lie within the copy. */
void *process_at(const struct process *process, uint32_t offset, size_t count, size_t item_bytes);
/* Returns the track's last records, or NULL if they do not lie within the copy. */
const struct spool_record *process_buffer(const struct process *process,
                                          const struct process_track *track);
/* Returns the text at `offset`, or the empty text if there is none. */
const char *process_text(const struct process *process, uint32_t offset);

/* Returns the index of the node at `offset`, or -1. */
static inline int32_t process_node_at(const struct process *process, uint32_t offset)
{
    if (offset >= process->size_bytes)
        return -1;
    return process->node_by_offset[offset / sizeof(struct spool_node)] - 1;
}

/*
 * Returns the node's row among the rank's nodes, or -1. `first_node` is the row of the process's
 * first node.
 */
static inline int64_t process_node_row(const struct process *process, int64_t first_node,
                                       uint32_t offset)
{
    int32_t node = process_node_at(process, offset);
    if (node < 0)
        return -1;
    return first_node + node;
}

/* Returns the function's id in the trace, or -1 for the number 0. */
static inline int64_t process_function_id(const struct process *process, uint32_t function)
{
    if (!function)
        return -1;
    return process->functions.items[function].id;
}

static inline bool process_defines(const struct process *process, uint32_t function)
{
    return function < process->functions.count && process->functions.items[function].record;
}

/*
 * Marks a function as needed in the trace. Returns its number, or 0 if the spool does not define
 * it.
 */
uint32_t process_use_function(struct process *process, uint32_t function);

static inline enum function_kind process_kind(const struct process *process, uint32_t function)
{
    return process->functions.items[function].record->kind;
}

static inline bool process_communicates(const struct process *process, uint32_t function)
{
    return function_kind(process_kind(process, function))->time_class == CLASS_COMMUNICATION;
}

/* Whether the node's calls lie within each other, so that the outermost call's node has their time.
 */
static inline bool process_node_counts_time_many_times(const struct spool_node *node)
{
    return (node->flags & NODE_FOLDED) && (node->flags & NODE_RECURSIVE);
}

/* Returns when the job ended or, if it never did, when the process was last alive. */
static inline int64_t process_job_end_ticks(const struct process *process)
{
    if (process->header->finalize_ticks)
        return process->header->finalize_ticks;
    return process->end_ticks;
}

/* Returns the main track's `comm_ticks` at process_job_end_ticks. */
static inline int64_t process_job_end_comm_ticks(const struct process *process,
                                                 const struct process_track *main_track)
{
    if (process->header->finalize_ticks)
        return process->header->finalize_comm_ticks;
    return main_track->data.comm_ticks;
}

/* Returns the kernel's counters at the job's end, or else as the keeper last saw them. */
static inline const struct spool_core_times *
process_last_core_times(const struct spool_header *header)
{
    if (header->cores_at_end.at_ns)
        return &header->cores_at_end;
    return &header->cores_last_seen;
}

bool process_has_device(const struct process *process);

/* An older NCCL does not tell the size, which then follows from the members in the job. */
int32_t process_communicator_size(const struct process *process,
                                  const struct spool_communicator *communicator);
/* Returns the rank in the job of a peer that the spool names within one of NCCL's communicators. */
int32_t process_nccl_peer(const struct process *process, uint32_t communicator, int32_t peer);

/* Returns the track of the thread that stands for the process (main_thread.h), or NULL. */
const struct process_track *process_main_track(const struct process *process);
