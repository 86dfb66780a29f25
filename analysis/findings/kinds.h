/* This header lists the kinds of findings, and the evidence that each kind carries. */
#pragma once

#include "analysis/phases/slowdown.h"
#include "analysis/phases/training.h"
#include "analysis/resources/file_use.h"
#include "analysis/resources/gpu.h"
#include "analysis/resources/memory_use.h"
#include "analysis/workers/cores.h"
#include "analysis/workers/task_replay.h"

/*
 * Each row gives a kind and its name in JSON. tools/summary/findings/ puts the kind into words with
 * word_<name>. The comments in struct finding say which evidence belongs to which kinds.
 */
#define FINDING_KINDS(X) \
    X(IMBALANCE, imbalance) \
    X(MOVING_IMBALANCE, moving_imbalance) \
    X(SERIAL_WORK, serial_work) \
    X(SERIALISED_RANKS, serialised_ranks) \
    X(NEEDLESS_BARRIER, needless_barrier) \
    X(FREQUENT_COLLECTIVE, frequent_collective) \
    X(IDLE_MASTER, idle_master) \
    X(POOL_TAIL, pool_tail) \
    X(POOL_STARVED, pool_starved) \
    X(TINY_TASKS, tiny_tasks) \
    X(TASK_DATA, task_data) \
    X(PICKLING, pickling) \
    X(TINY_MESSAGES, tiny_messages) \
    X(SMALL_COLLECTIVES, small_collectives) \
    X(SLOW_POLLING, slow_polling) \
    X(TINY_IO, tiny_io) \
    X(GROWING_STEPS, growing_steps) \
    X(SLOWDOWN, slowdown) \
    X(GARBAGE_COLLECTION, garbage_collection) \
    X(GIL, gil) \
    X(PAGE_FAULTS, page_faults) \
    X(DATA_LOADER, data_loader) \
    X(EXPOSED_COMMUNICATION, exposed_communication) \
    X(SLOW_STEPS, slow_steps) \
    X(SLOW_IMPORTS, slow_imports) \
    X(TOO_MANY_THREADS, too_many_threads) \
    X(SHARED_CORES, shared_cores) \
    X(BUSY_NODE, busy_node) \
    X(CPU_QUOTA, cpu_quota) \
    X(THREAD_IMBALANCE, thread_imbalance) \
    X(UNUSED_CORES, unused_cores) \
    X(NARROW_BINDING, narrow_binding) \
    X(GPU_STARVED, gpu_starved) \
    X(GPU_SYNC, gpu_sync) \
    X(TINY_KERNELS, tiny_kernels) \
    X(PAGEABLE_COPIES, pageable_copies) \
    X(SERIAL_IO, serial_io) \
    X(SHARED_READS, shared_reads) \
    X(REPEATED_READS, repeated_reads) \
    X(METADATA_STORM, metadata_storm) \
    X(FREQUENT_FSYNC, frequent_fsync) \
    X(OUT_OF_MEMORY, out_of_memory) \
    X(MEMORY_GROWTH, memory_growth) \
    X(MEMORY_IMBALANCE, memory_imbalance)

enum finding_kind {
#define X(id, name) FINDING_##id,
    FINDING_KINDS(X)
#undef X
};

/* A remedy is what would cure an imbalance. */
enum remedy { REMEDY_BALANCE, REMEDY_ALLOCATE_LESS, REMEDY_QUICKER_EXIT };

struct imbalance_evidence {
    double excess_s; /* of the slow rank, over the mean of the others */
    enum remedy remedy;
    bool may_be_spinning;   /* threads that spin for want of cores would look like this */
    double lost_core_share; /* a share of the rank's time, in which the awaited work has its core */
    const struct file_row *file; /* of serial I/O */
};

/* One line makes very many calls: messages, collectives, reads or writes. */
struct calls_evidence {
    int64_t count;
    int64_t bytes_each; /* of reads and writes */
};

struct master_evidence {
    int64_t tasks; /* the messages that it sends to its workers */
};

struct pickling_evidence {
    int64_t bytes;
    int64_t repeated_bytes; /* the one size that a rank sends again and again, or 0 */
};

struct growth_evidence {
    int64_t steps;
    double first_step_s;
    double last_step_s;
};

struct pool_evidence {
    enum task_cure cure;
    const struct function_profile *function; /* of the longest task, or NULL */
    int64_t workers;
    int64_t tasks;
    double idle_share;
    double tail_s; /* a long task that ended its round */
    double mean_s; /* a mean over the tasks, as are the next three */
    double cost_s;
    double bytes;
    double result_bytes;
};

struct garbage_evidence {
    double mean_s;
};

struct gil_evidence {
    const struct gil_loss *loss;
    bool is_in_child;
    bool is_in_library; /* the holder runs no line of the program's own */
    bool has_other_ranks;
};

/* All these figures are of the finding's rank. */
struct page_fault_evidence {
    double repeated_s;     /* in the kernel, for memory that had been given back; an estimate */
    int64_t touched_bytes; /* the least that the kernel had to provide */
    int64_t peak_bytes;
};

struct import_evidence {
    double all_s;
    double loading_s; /* the part that finds and loads files */
    bool is_own_work; /* the finding's function is the user's, and runs at import */
};

struct training_evidence {
    const struct rank_training *worst;
    bool restarts_workers; /* of a data loader */
    double exposed_s;      /* of communication */
    int64_t passes;        /* that reduce gradients in one step, if there are several; else 0 */
};

/*
 * This describes the finding's rank, which went longest without a core, and the CPUs that it may
 * use.
 */
struct machine_evidence {
    const char *host;
    const char *cpus;
    double descheduled_share;
    int64_t cores;
    int64_t ranks;
    int64_t threads;
    double foreign_cores;
    double quota_cores;
    bool threads_are_blas;
    bool is_stolen;
    const struct rank_cores *place;
};

/* Returns whether the extra threads come from no pool, so that a smaller pool would not help. */
static inline bool machine_has_no_pool(const struct machine_evidence *machine)
{
    return !machine->threads_are_blas && machine->threads <= 2 * machine->ranks;
}

/* Some workers are held to fewer cores than the job has for them. */
struct held_threads_evidence {
    const struct rank_cores *cores;
    int64_t threads;
    int64_t wanted_threads;
    enum thread_setting setting;
    bool by_setting; /* without this or `by_binding`, a call in the program holds them */
    bool by_binding;
    bool do_queue; /* they exist, and take turns; otherwise a library has started too few */
};

struct gpu_evidence {
    const struct gpu_row *row;
    const struct function_profile *idle_in; /* what the host runs while the GPU idles longest */
    double idle_s;                          /* of a GPU that the host waits for too often */
};

struct file_evidence {
    const struct file_row *row;
    double time_s;   /* the time that the slowest rank spends on the fault */
    bool of_imports; /* the files are modules */
};

struct memory_evidence {
    const struct memory_use *use;
    const struct memory_row *lines[3]; /* the lines that hold most, or NULL */
    double bytes_per_s;
    double until_limit_s; /* NaN if it is not known */
    bool has_rounds;      /* it grows with the steps of a main loop */
    bool is_certain;      /* the kernel has counted a kill */
};
