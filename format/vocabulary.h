/*
 * This header defines the numbers and flags that spools and traces share. Stored values never
 * change.
 */
#pragma once

#include <stdbool.h>

#include "format/kinds.h"

/* A count or size of -1 is unknown, and so is a sum with such a part. */
static inline int64_t count_sum(int64_t a, int64_t b)
{
    if (a < 0 || b < 0)
        return -1;
    return a + b;
}

enum symbols_found { SYMBOLS_NONE = 0, SYMBOLS_NAMES = 1, SYMBOLS_LINES = 2 };

/* These native functions stand for time off the processor, and for time that no sample answered. */
#define BLOCKED_NAME "<blocked>"
#define UNSAMPLED_NAME "<not sampled>"

/* Modes are flags. A run under the emulator has exact FLOP counts, and times that mean nothing. */
enum mode { MODE_MPI = 0, MODE_TRACE = 1, MODE_SAMPLE = 2, MODE_EMULATED = 4 };

/* What a thread was doing when a sample found it in a line. */
enum sample_state {
    SAMPLE_RUNNING = 0, /* or ready to run */
    SAMPLE_BLOCKED = 1,
    SAMPLE_ASLEEP = 2, /* blocked for a time that it chose */
    SAMPLE_COMMUNICATING = 3,
    SAMPLE_IN_CALLEE = 4, /* in a further line of the program's, which has the same time */
    SAMPLE_IN_KERNEL = 5, /* running, in system calls and page faults */
    SAMPLE_AWAITING_GIL = 10,
};

static inline bool sample_state_is_running(enum sample_state state)
{
    return state == SAMPLE_RUNNING || state == SAMPLE_IN_KERNEL;
}

/* The sampler takes these measures over time of the thread that stands for a rank. */
enum machine_measure {
    MACHINE_QUEUED = 0,  /* the time for which it waited for a core */
    MACHINE_PROBES = 1,  /* how often it did a fixed piece of work */
    MACHINE_PROBING = 2, /* the time that the probes took */
    MACHINE_MEASURES
};

/* The runtime that keeps a pool of native threads. */
enum thread_runtime {
    RUNTIME_NONE = 0, /* marks the serial time between parallel regions */
    RUNTIME_OPENMP = 1,
    RUNTIME_BLAS = 2,
    RUNTIME_TBB = 3,
    RUNTIME_WORKQUEUE = 4, /* numba's own, whose starter only waits */
};

/* These variables limit the size of a pool of native threads. */
enum thread_setting {
    SETTING_OMP = 0,
    SETTING_OPENBLAS = 1,
    SETTING_MKL = 2,
    SETTING_BLIS = 3,
    SETTING_NUMBA = 4,
    THREAD_SETTINGS
};

static inline const char *thread_setting_name(enum thread_setting setting)
{
    static const char *const names[THREAD_SETTINGS] = {
        [SETTING_OMP] = "OMP_NUM_THREADS",     [SETTING_OPENBLAS] = "OPENBLAS_NUM_THREADS",
        [SETTING_MKL] = "MKL_NUM_THREADS",     [SETTING_BLIS] = "BLIS_NUM_THREADS",
        [SETTING_NUMBA] = "NUMBA_NUM_THREADS",
    };
    return names[setting];
}

/* What started a rank, and so may have bound it to some CPUs. */
enum binder {
    BINDER_COMMAND = 0, /* no launcher did */
    BINDER_MPIRUN = 1,
    BINDER_SRUN = 2,
    BINDER_LAUNCHER = 3, /* some other launcher */
};

/* What a counter says about floating-point operations. */
enum counter_role {
    COUNTER_OTHER = 0,
    COUNTER_FLOPS = 1,
    COUNTER_DOUBLE = 2,
    COUNTER_SINGLE = 3,
    COUNTER_MODEL = 4,
};

enum { PEER_NONE = -1, PEER_ANY = -2, PEER_OUTSIDE = -3 /* in another world, or unknown */ };
enum { TAG_NONE = -1, TAG_ANY = -2 };
/*
 * Where a thinned timeline's messages have too many tags, the tags are counted modulo this prime.
 */
enum { FOLDED_TAGS = 61 };

enum communicator_kind {
    COMMUNICATOR_INTRA = 0,
    COMMUNICATOR_INTER = 1,
    COMMUNICATOR_WINDOW = 2,
    COMMUNICATOR_FILE = 3,
};

#define GARBAGE_COLLECTION_NAME "<garbage collection>"
#define GIL_WAIT_NAME "<waiting for the GIL>"
/*
 * Within a call that waits for a device, this stands for the time in which the node's origin ran on
 * the device.
 */
#define DEVICE_WORK_NAME "<device work>"
/* This ends the name of a copy from or to memory that is not pinned. */
#define PAGEABLE_SUFFIX " (pageable)"
/*
 * If a communicator's name begins with this, the spool gives an operation's peer as a rank within
 * the communicator.
 */
#define NCCL_COMMUNICATOR_PREFIX "NCCL "
#define NCCL_TRACK_NAME "nccl"

/* What is summed for a file and a line. The trace's columns are in this order; the times come last.
 */
enum file_sum {
    FILE_READS,
    FILE_WRITES,
    FILE_READ_BYTES,
    FILE_WRITTEN_BYTES,
    FILE_MAPPED_BYTES,
    FILE_OPENS,
    FILE_STATS,
    FILE_SYNCS,
    FILE_OTHERS,
    FILE_DATA_TIME,
    FILE_SYNC_TIME,
    FILE_METADATA_TIME,
    FILE_SUMS
};
/* This ends a name that stands for many files in and beneath a folder. */
#define FOLDED_FILES_SUFFIX "/*"

enum node_flag {
    NODE_RECURSIVE = 1, /* its function was already running further up the stack */
    NODE_FOLDED = 2,    /* stands for many paths, so it has no parent */
    NODE_OPEN = 4,      /* a call was still running when recording ended */
    NODE_SAMPLED = 8,   /* its time outside MPI is an estimate, and its calls are not known */
    NODE_COUNTED = 16,  /* its calls were counted and not timed, so its own time is an estimate */
    NODE_BYTES_UNKNOWN = 32, /* one of its calls moved an amount that is not known */
    /* Only some of its calls were watched, so their number, time, bytes and FLOPs are estimates. */
    NODE_CALLS_ESTIMATED = 64,
    NODE_FLOPS_ESTIMATED = 128, /* a kernel within it has estimated calls */
};

/* The ways in which a rank's record falls short. */
enum shortfall {
    SHORTFALL_PATHS_FOLDED = 1,
    SHORTFALL_FUNCTIONS_MERGED = 2,
    SHORTFALL_CALLS_LOST = 4,
    SHORTFALL_TIMELINE_CAPPED = 8,
    SHORTFALL_SPOOL_FAILED = 16,
    SHORTFALL_PYTHON_UNKNOWN = 32,
    SHORTFALL_PYTHON_HOOK_TAKEN = 64,
    SHORTFALL_NO_BACK_END = 128,
    SHORTFALL_COMMUNICATORS_UNNAMED = 256,
    SHORTFALL_DAMAGED = 512,
    SHORTFALL_REGIONS_MISMATCHED = 1024,
    SHORTFALL_SAMPLING_FAILED = 2048,
    SHORTFALL_SAMPLES_MERGED = 4096,
    SHORTFALL_ORDER_LOST = 8192,
    SHORTFALL_SAMPLES_MISSING = 16384,
    SHORTFALL_CHILDREN_OFF_TIMELINE = 1 << 19,
    SHORTFALL_NO_DESCRIPTORS = 1 << 20,
    SHORTFALL_NO_MEMORY = 1 << 21,
    SHORTFALL_TOO_MANY_THREADS = 1 << 22,
    SHORTFALL_ANNOTATIONS_MERGED = 1 << 23,
    SHORTFALL_TORCH_UNSEEN = 1 << 24,
    SHORTFALL_GPU_UNSEEN = 1 << 25,
    SHORTFALL_GPU_RECORDS_LOST = 1 << 26,
    SHORTFALL_NCCL_BY_KERNELS = 1 << 27,
    SHORTFALL_NCCL_UNSEEN = 1 << 28,
    SHORTFALL_DEVICE_WAITS_UNRECORDED = 1 << 29,
    SHORTFALL_DEVICE_WAITS_OUTSIDE_CUDA = 1 << 30,
};

/* If any rank has one of these shortfalls, the job's efficiencies are unknown. */
enum {
    SHORTFALLS_HIDING_NCCL = SHORTFALL_NCCL_UNSEEN | SHORTFALL_DEVICE_WAITS_UNRECORDED |
                             SHORTFALL_DEVICE_WAITS_OUTSIDE_CUDA
};

enum pool_flag {
    POOL_OF_THREADS = 1,
    POOL_SPANS_RANKS = 2,  /* its id is the same on every rank; any other holds within one rank */
    POOL_RUNS_GRAPHS = 4,  /* its keys are hashes, and a submission names only the last tasks */
    POOL_NOT_RECORDED = 8, /* this is no pool: it stands for those that found the task log full */
};
