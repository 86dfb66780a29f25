/* The numbered kinds and flags that spools and traces share. Stored values never change. */
#ifndef MPYPROF_VOCABULARY_H
#define MPYPROF_VOCABULARY_H

enum function_kind {
    FUNCTION_PYTHON,
    FUNCTION_C,
    FUNCTION_NATIVE,
    FUNCTION_MPI,
    FUNCTION_REGION,
    FUNCTION_KERNEL,
    FUNCTION_MARK,
    /* The rest are never called. */
    FUNCTION_LINE,    /* a place in the source, named by its text if that was read */
    FUNCTION_ADDRESS, /* a place in a library */
    FUNCTION_LIBRARY, /* named by its build id; its line is a symbols_found */
    FUNCTION_KIND_COUNT
};

enum symbols_found { SYMBOLS_NONE, SYMBOLS_NAMES, SYMBOLS_LINES };

/* Native functions that stand for time off the processor, and for time that no sample answered. */
#define BLOCKED_NAME "<blocked>"
#define UNSAMPLED_NAME "<not sampled>"

/* Flags. A run under the emulator has exact FLOP counts, and times that mean nothing. */
enum mode { MODE_MPI = 0, MODE_TRACE = 1, MODE_SAMPLE = 2, MODE_EMULATED = 4 };

/* What a counter says about floating-point operations. */
enum counter_role { COUNTER_OTHER, COUNTER_FLOPS, COUNTER_DOUBLE, COUNTER_SINGLE, COUNTER_MODEL };

/* What an MPI call did. One that has a request number is begun there and ended by a later one. */
enum operation_kind {
    OPERATION_SEND = 1,
    OPERATION_RECEIVE,      /* a message arrived: its true peer, tag and size */
    OPERATION_POST_RECEIVE, /* a receive took its place in MPI's matching order */
    OPERATION_PROBE,
    OPERATION_DONE, /* ends any request other than a receive */
    OPERATION_CANCELLED,
    OPERATION_RELEASED, /* freed or failed: its end is unknown */
    OPERATION_BARRIER,
    OPERATION_ONE_TO_ALL,
    OPERATION_ALL_TO_ONE,
    OPERATION_ALL_TO_ALL,
    OPERATION_PREFIX,
    OPERATION_NEIGHBOUR,
    OPERATION_MANAGE, /* collective making, setting or freeing of a communicator, window or file */
    OPERATION_PUT,
    OPERATION_GET,
    OPERATION_ACCUMULATE,
    OPERATION_WINDOW_SYNC,
    OPERATION_READ,
    OPERATION_WRITE,
    OPERATION_PARTITIONED_SEND, /* partitioned messages match only each other */
    OPERATION_PARTITIONED_RECEIVE,
    OPERATION_KERNEL, /* in a spool: communicator, peer and tag hold its shape, and bytes its FLOPs
                         + 1 */
    /* Made before this call but not recorded, as in a pause. The bytes say how many. */
    OPERATION_SKIPPED_SENDS,
    OPERATION_SKIPPED_RECEIVES,
    OPERATION_SKIPPED_COLLECTIVES,
    OPERATION_KIND_END
};

enum { PEER_NONE = -1, PEER_ANY = -2, PEER_OUTSIDE = -3 /* in another world, or unknown */ };
enum { TAG_NONE = -1, TAG_ANY = -2 };

enum communicator_kind {
    COMMUNICATOR_INTRA,
    COMMUNICATOR_INTER,
    COMMUNICATOR_WINDOW,
    COMMUNICATOR_FILE,
};

enum node_flag {
    NODE_RECURSIVE = 1, /* its function was already running further up the stack */
    NODE_FOLDED = 2,    /* stands for many paths, so it has no parent */
    NODE_OPEN = 4,      /* a call was still running when recording ended */
    NODE_SAMPLED = 8,   /* its time outside MPI is an estimate, and its calls are not known */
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
};

#endif
