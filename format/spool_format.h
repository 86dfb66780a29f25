/*
 * This header defines the spool, in which a process records. Each process has two files, in the
 * byte order of the machine that wrote them.
 *
 *   OWNER.PID.SERIAL.state    mapped by the process: a header, then chunks up to `used_bytes`
 *   OWNER.PID.SERIAL.events   blocks of timeline records, appended as buffers fill (block.h)
 *
 * Children that have ended are replaced by a fold (collector/fold.h). A fold has a spool's layout,
 * the names OWNER.0.SERIAL, and -1 - SERIAL for a pid.
 *
 * OWNER is the pid of the rank that the process belongs to. References within the state file are
 * byte offsets. Times are clock ticks. Fields marked atomic publish what was written before them,
 * so a reader may copy the files at any moment.
 *
 * The format can grow in two ways without a new version. Fields can be added at the end of the
 * header or of a spool_track, and read as 0 where a file lacks them. Chunk types, track roles and
 * kinds can be added, and a reader passes over those that it does not know. Any other change needs
 * a new version, and the collector has to go on reading the old ones.
 */
#pragma once

#include "common/hash.h"
#include "format/process_ending.h"
#include "format/time_cells.h"
#include "format/vocabulary.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SPOOL_MAGIC "mpyprofS"
#define SPOOL_FOLDER_PREFIX "mpyprof-"
#define SPOOL_STATE_SUFFIX ".state"
#define SPOOL_EVENTS_SUFFIX ".events"
/* Marks the folder of a process that is only the launcher of jobs, such as torchrun. */
#define SPOOL_LAUNCHED_SUFFIX ".launched"

enum {
    SPOOL_VERSION = 2,
    SPOOL_THINNED_VERSION = 3, /* a spool has this version once its events file has been thinned */
    SPOOL_MAX_BYTES = 512 << 20,
    SPOOL_MAX_FUNCTIONS = 1 << 16,
    SPOOL_MAX_COMMUNICATORS = 1 << 16,
    SPOOL_MAX_COUNTERS = 9, /* the last is kept for the kernels' model */
    SPOOL_MAX_WAITS = 4,
    SPOOL_NAME_BYTES = 1024,
    SPOOL_RUN_DIGITS = 12,
    SPOOL_RUN_BYTES = 24,
    SPOOL_BUFFER_RECORDS = 5460,
    SPOOL_ALIGNMENT = 16,
};

/* One moment, read on the recorder's clock and on CLOCK_MONOTONIC. */
struct clock_pair {
    int64_t ticks;
    int64_t ns;
};

/* Converts ticks t to the time that the ranks share: ns + (t - ticks) * ns_per_tick. */
struct clock_map {
    int64_t ticks;
    int64_t ns;
    double ns_per_tick; /* 0 until the ranks have aligned their clocks */
    int64_t offset_ns;  /* the corrections within the map, kept for the record */
    int64_t drift_ppb;
    int64_t error_ns;
};

static inline int64_t clock_map_apply(const struct clock_map *map, int64_t ticks)
{
    return map->ns + (int64_t)((double)(ticks - map->ticks) * map->ns_per_tick);
}

static inline double clock_pairs_ns_per_tick(struct clock_pair first, struct clock_pair last)
{
    return ((double)last.ns - (double)first.ns) / ((double)last.ticks - (double)first.ticks);
}

/* The kernel's counters for the thread that started the job, at one moment. -1 means unknown. */
struct spool_core_times {
    int64_t at_ns; /* on CLOCK_MONOTONIC; 0 if they were never read */
    int64_t running_ns;
    int64_t queued_ns;
    int64_t family_ns;    /* processor time of all the process's threads and descendants */
    int64_t busy_threads; /* how many of those threads have often wanted a core */
    /*
     * This hash stands for the CPUs that the process may use. The next two fields are sums over
     * those CPUs.
     */
    uint64_t cpus_hash;
    int64_t cpus_busy_ns;
    int64_t stolen_ns;
    /* This field and the next two describe the cgroup that has the lowest quota. */
    int64_t quota_millicores;
    int64_t throttled_ns;
    int64_t throttled_periods_ns;
};

/* Counts of the CPUs on a rank's node. 0 means that a count is unknown, or was not set. */
struct spool_placement {
    int32_t first_cpus;     /* that the rank could use as it started */
    int32_t parents_cpus;   /* that its launcher, or else its parent, could use */
    int32_t allocated_cpus; /* by the batch system */
    int32_t cpus_per_core;
    int32_t binder;
    int32_t settings[7]; /* by enum thread_setting, with room for more */
};

/*
 * When a rank entered and left a collective that no rank leaves before all have entered. Both times
 * are 0 in an unused anchor.
 */
struct spool_clock_anchor {
    int64_t entry_ticks;
    int64_t exit_ticks;
};

enum { SPOOL_CLOCK_ANCHORS = 256 };

/*
 * Ranks that disagree are found by this collective, which is the oldest unfinished one, or else the
 * latest.
 */
struct spool_collective {
    uint32_t function;
    uint32_t communicator;
    int64_t sequence; /* within the communicator, from 1 */
    int64_t bytes;    /* -1 unless all members must give the same */
};

/*
 * The most resident memory in an interval that ends at `ticks`. A point is unused while `ticks` is
 * 0.
 */
struct spool_memory_point {
    int64_t ticks;
    int64_t bytes;
};
enum { SPOOL_MEMORY_POINTS = 128 };

/* Memory is measured as what is resident, and as what sampled allocations hold. */
enum memory_measure { MEMORY_RESIDENT, MEMORY_ALLOCATED, MEMORY_MEASURES };

enum compression { COMPRESSION_AUTO = 0, COMPRESSION_OFF = 1, COMPRESSION_ON = 2 };

/* With filters every writer handles every chunk's metadata, so large groups do without. */
static inline bool compression_applies(enum compression wish, int writers)
{
    enum { MOST_WRITERS_COMPRESSING = 256 };
    return wish == COMPRESSION_ON ||
           (wish == COMPRESSION_AUTO && writers <= MOST_WRITERS_COMPRESSING);
}

struct spool_header {
    char magic[8];
    uint32_t version;
    _Atomic uint32_t used_bytes;

    int32_t pid;
    int32_t owner_pid;
    int32_t rank;        /* -1 until the process has joined a job */
    int32_t ranks;       /* 0 until the process has joined a job */
    uint32_t main_track; /* the track that joined the job, else the first */
    _Atomic uint32_t shortfalls;
    /* Whether this is a spawned or nested world, which leaves the trace's name to another world. */
    uint32_t secondary;
    uint32_t compression;
    uint32_t mode;
    uint32_t keeps_timeline;
    uint32_t cpu_count;
    _Atomic uint32_t blas_threads; /* or 0 */
    uint32_t holds_lock;           /* on the state file, for as long as the process lives */

    uint64_t clock_domain; /* equal where ticks are comparable */
    int64_t first_unix_ns; /* the calendar time of `first` */
    struct clock_pair first;
    struct clock_pair last;
    struct clock_map aligned;
    int64_t alive_unix_ns;       /* when the keeper last saw the process alive, or 0 */
    int64_t init_ticks;          /* the job's start, or 0 */
    int64_t finalize_ticks;      /* the job's end, or 0 */
    int64_t end_ticks;           /* when recording ended normally, or 0 */
    int64_t init_comm_ticks;     /* the main track's `comm_ticks` at the job's start */
    int64_t finalize_comm_ticks; /* the main track's `comm_ticks` at the job's end */
    _Atomic int64_t gap_ticks;   /* when the timeline stopped, or 0 */

    int64_t paused_ticks;       /* within the job, in pauses that have ended */
    int64_t paused_since_ticks; /* or 0 */

    int64_t samples;
    int64_t samples_cut; /* those whose native stack was not followed to its root */
    int64_t peak_memory_bytes;
    double python_call_cost_ticks;
    double mpi_call_cost_ticks;
    /*
     * The measured time of starting, of adding new functions and paths, of flushing and of
     * reading counters.
     */
    _Atomic int64_t overhead_ticks;

    uint32_t counter_count;
    uint32_t counter_roles[SPOOL_MAX_COUNTERS];
    int64_t peak_flops_per_s; /* of one thread, in double precision; or 0 */
    int64_t peak_bytes_per_s; /* of one thread; or 0 */
    char counter_names[SPOOL_MAX_COUNTERS][128];
    char counters_note[256]; /* why there are no FLOP counts */

    char run[SPOOL_RUN_BYTES]; /* the same on every node of a job */
    char host[72];
    char cpus[128];
    char python[32];
    char mpi_library[128];
    char job_id[64];
    char command[512];
    char output[4096]; /* absolute, with this process's values for %h, %p and %t */

    /* Version 1 ends here. */
    uint32_t header_bytes; /* where the first chunk begins */

    uint32_t lost_children; /* that could make no spool; in the owner's header */
    _Atomic int64_t lost_calls;
    _Atomic int64_t lost_threads;
    /*
     * These three describe the blocks that wait in memory to be appended: when the first begins (or
     * 0), how many events they hold, and why they wait.
     */
    _Atomic int64_t held_since_ticks;
    int64_t held_events;
    uint32_t held_for;
    /*
     * This holds "-SETTING=pattern " for each of the filters' patterns, with "+" once it has
     * matched.
     */
    char patterns[1024];

    int32_t job_thread_id;
    /* The keeper writes `cores_last_seen` now and then, in case the process is killed. */
    struct spool_core_times cores_at_start;
    struct spool_core_times cores_at_end;
    struct spool_core_times cores_last_seen;
    /*
     * How long the job's thread was off a core in long stretches, outside communication and within
     * it.
     */
    int64_t off_core_ns;
    int64_t off_core_comm_ns;

    uint32_t ends_apart;    /* the job's ranks end one by one, and exchange nothing */
    uint32_t restarts;      /* of an elastic job, before this attempt */
    uint32_t clock_anchors; /* offset of an array, whose slots all ranks fill alike; or 0 */
    int64_t hidden_ticks;   /* in which a collective ran and the main thread did not wait */
    struct spool_collective collective;
    _Atomic int64_t lost_device_records;
    _Atomic int64_t anchors_offered;
    uint32_t records_io;
    uint32_t samples_memory;
    int64_t io_ticks;           /* of the main track, within the job */
    _Atomic int64_t io_skipped; /* calls that seemed to come from a signal handler */
    uint32_t memory_curve;      /* offset of an array of points, or 0 */
    int64_t resident_bytes;
    int64_t memory_limit_bytes;
    int64_t memory_peaks[MEMORY_MEASURES]; /* how often each measure has reached a new height */
    /*
     * The cgroup's count of kills. The keeper writes `memory_kills_at_end` once the process has
     * died.
     */
    int64_t memory_kills_at_start;
    int64_t memory_kills_at_end;
    double counted_call_cost_ticks;

    /*
     * The memory of an owner together with its descendants. The peak is 0 if it is unknown, and
     * `with_children_bytes` is 0 if there are no descendants.
     */
    int64_t peak_with_children_bytes;
    int64_t with_children_bytes;
    uint32_t with_children_curve; /* offset of an int64_t for each point of `memory_curve`, or 0 */
    /*
     * The processor time of the threads that have counters, and of all threads and ended children.
     */
    _Atomic int64_t counted_processor_ns;
    _Atomic int64_t all_processor_ns;
    int64_t spared_bytes; /* of the file system, for the program (lib/spool/spool_room.h) */
    /*
     * A fold gives the offset of its children's identities, their number, and the size of its
     * events.
     */
    uint32_t folded_children;
    uint32_t folded_count;
    int64_t folded_events_bytes;

    /* The installed packages that are the user's and have run, as python_paths.h lists them. */
    char own_packages[1024];
    /*
     * These cover all threads over the process's life. `page_faults` is 0 until the process has
     * ended.
     */
    int64_t page_faults;
    int64_t system_ns;
    uint32_t page_bytes;
    int64_t released_bytes;             /* the sum of all falls that were seen in resident memory */
    _Atomic uint32_t unwatched_kernels; /* offset of the first spool_unwatched, or 0 */

    /* These fields describe Python calls that were switched off (lib/record/budget/windows.h). */
    _Atomic uint32_t watched_calls;      /* offset of the first spool_watched, or 0 */
    _Atomic uint32_t hook_was_removed;   /* so calls of any Python function may be missing */
    int64_t window_ticks;                /* the length of the latest window */
    _Atomic int64_t watching_ticks;      /* what the calls that were heard in windows have cost */
    _Atomic int64_t unseen_frames_ticks; /* spent on finding such calls among the frames */

    /*
     * In a thinned timeline, every call that took this long was kept. It is 0 in any other
     * timeline.
     */
    int64_t rare_ticks;
    uint32_t folds_tags;  /* some of its digests count messages by their tags modulo FOLDED_TAGS */
    uint32_t lacks_tasks; /* the task log was full, so later pools are missing */
    uint32_t folded_pool_bytes; /* of a fold: how much of it is about pools */

    /*
     * These fields say how the process ended (lib/record/endings.h). Its parent or the keeper may
     * write `wait_status`.
     */
    uint32_t wait_status;
    uint32_t is_replaced;      /* by exec */
    uint32_t fatal_site;       /* the line that crashed, sent a signal, or called _exit; or 0 */
    int32_t fatal_signal;      /* which that line caused, or 0 */
    uint32_t script_end_site;  /* the line that ended the script by an exception, or 0 */
    uint32_t folded_endings;   /* of a fold: the offset of the latest process_ending, or 0 */
    int64_t seen_dead_unix_ns; /* when the keeper first found it dead, or 0 */
    struct uncaught_exception exception;

    struct spool_placement placement; /* of an owner */
    /* How long Python's threads wanted a core, leaving out the thread that started the job. */
    int64_t others_ready_ticks;
    int64_t timeline_bound_bytes;  /* of its events file, as the process started */
    int64_t shortest_folded_ticks; /* of a fold: its latest children's shorter calls are left out */
    /*
     * This stands in for `cores_at_end.family_ns` if the job's thread had ended before the job
     * did.
     */
    int64_t family_at_end_ns;
};

#define SPOOL_ALIGNED(bytes) (((bytes) + SPOOL_ALIGNMENT - 1) / SPOOL_ALIGNMENT * SPOOL_ALIGNMENT)
#define SPOOL_V1_HEADER_BYTES SPOOL_ALIGNED(offsetof(struct spool_header, header_bytes))

enum spool_chunk_type {
    CHUNK_FUNCTION = 1,     /* spool_function */
    CHUNK_TRACK = 2,        /* spool_track */
    CHUNK_NODES = 3,        /* spool_node[] */
    CHUNK_TRAFFIC = 4,      /* spool_traffic[] */
    CHUNK_COMMUNICATOR = 5, /* spool_communicator */
    CHUNK_LINES = 6,        /* spool_lines */
    CHUNK_SAMPLES = 7,      /* spool_sample[] */
    CHUNK_REFERENCED = 8,   /* reached only through an offset: frames, buffers, counts, names */
    /* 9 held named sums, and must not be used again. */
    CHUNK_LINE_SAMPLES = 10,       /* spool_line_sample[] */
    CHUNK_FILE_USE = 11,           /* spool_file_use */
    CHUNK_MEMORY_LINE = 12,        /* spool_memory_line */
    CHUNK_FOLDED_MEMORY_LINE = 13, /* spool_folded_memory_line */
    CHUNK_POOL = 14,               /* spool_pool */
    CHUNK_SUBMISSION = 15,         /* spool_submission */
    CHUNK_TASK = 16,               /* spool_task */
    CHUNK_THREAD_WORK = 19,        /* spool_thread_work */
    CHUNK_TIME_SERIES = 20,        /* spool_time_series */
    CHUNK_TYPE_END
};

struct spool_chunk {
    _Atomic uint32_t type; /* 0 while it is being filled */
    uint32_t size_bytes;   /* of what follows */
    uint32_t number;       /* of the function or communicator, or of the track that owns it */
    uint32_t unused;
};

/* A Python function's `address` is a fingerprint of its code, or 0. */
struct spool_function {
    int32_t line;
    uint32_t kind;
    int64_t library; /* a hash of the library's build id, or 0 */
    int64_t address; /* within the library's file, or 0 */
    char text[];     /* name, file and module, each terminated */
};

/*
 * Returns a hash that is equal for the same function in any process. It leaves out a Python
 * function's module, since a file may be imported under several names.
 */
static inline uint64_t spool_function_identity(const struct spool_function *function,
                                               const char *name, const char *file,
                                               const char *module)
{
    uint64_t hash = hash_add(function->kind, (uint64_t)function->line);
    if (function->library || (function->kind == FUNCTION_PYTHON && function->address))
        hash = hash_add(hash_add(hash, (uint64_t)function->library), (uint64_t)function->address);
    return hash_text(hash_text(hash, name), function->kind == FUNCTION_C ? module : file);
}

struct spool_communicator {
    uint64_t id; /* the same on each rank; 0 if its creation was not seen */
    int32_t kind;
    int32_t size;
    int32_t rank;
    _Atomic uint32_t name; /* offset of a text, or 0 */
    int64_t collectives;   /* entered so far */
};

/* A function's number takes the low bits of a word. */
enum { SPOOL_FUNCTION_BITS = 16, SPOOL_FUNCTION_MASK = SPOOL_MAX_FUNCTIONS - 1 };

/* One call path of one track. */
struct spool_node {
    /*
     * The low bits number the function from 1, and are 0 in a root or an unused node. The high bits
     * hold the line that made the call, or 0.
     */
    uint32_t function;
    uint32_t parent;
    int64_t calls; /* counted on entry */
    int64_t inclusive_ticks;
    int64_t exclusive_ticks;
    int64_t comm_ticks;    /* the part of the inclusive time spent communicating */
    int64_t startup_ticks; /* inclusive time before the job's start, less communication */
    int64_t bytes;         /* for counted calls, this holds their sampled ticks instead */
    uint32_t counts;       /* offset of int64_t[counter_count], exclusive, or 0 */
    uint32_t flags;
};

/*
 * Only kernels shorter than SPOOL_TINY_KERNEL_NS go unwatched. Each call of one then costs about
 * SPOOL_UNWATCHED_KERNEL_NS.
 */
enum { SPOOL_TINY_KERNEL_NS = 10000, SPOOL_UNWATCHED_KERNEL_NS = 4 };

/* An estimate of a kernel's calls that its node lacks. The node does hold their bytes and FLOPs. */
struct spool_unwatched {
    uint32_t next; /* the offset of another, or 0 */
    uint32_t node;
    uint32_t caller; /* the node whose own time includes these calls */
    int64_t calls;
    int64_t ticks;
    int64_t startup_ticks;
};

enum spool_frame_flag {
    /* The frame is a later piece of a call that is counted already. */
    FRAME_CONTINUED = 1 << SPOOL_FUNCTION_BITS,
    FRAME_LISTED = 2 << SPOOL_FUNCTION_BITS,          /* goes on the timeline however short it is */
    FRAME_OUTLIVES_CALLER = 4 << SPOOL_FUNCTION_BITS, /* continues when its caller ends */
    FRAME_SPAN = 8 << SPOOL_FUNCTION_BITS, /* a source's; its key is a place on the C stack */
    FRAME_COMMUNICATION = 16 << SPOOL_FUNCTION_BITS,
    FRAME_COUNTED = 32 << SPOOL_FUNCTION_BITS, /* is there only while a timed call runs within it */
    FRAME_OF_REGION = FRAME_LISTED | FRAME_OUTLIVES_CALLER,
};

/* The calls of a node that began in windows. The node's own count includes them. */
struct spool_watched {
    uint32_t next; /* the offset of another, or 0 */
    uint32_t node;
    uint32_t latest_window;
    uint32_t unused;
    int64_t calls;
    double weight;         /* how many calls they stand for */
    int64_t earlier_calls; /* of a timed node: those from before any call went unheard */
};

/* A call that is running. */
struct spool_frame {
    int64_t start_ticks;
    int64_t start_comm_ticks;
    uint64_t key; /* lets the hook recognise the call when it ends */
    uint32_t node;
    uint32_t function; /* and flags */
};

struct spool_line {
    uint32_t source;  /* a function of the kind FUNCTION_LINE, or 0 */
    uint32_t running; /* how many calls are in this line; the outermost adds the time */
    int64_t hits;
    int64_t ticks;
};

/* The lines of one function on one track. */
struct spool_lines {
    uint32_t function;
    int32_t first_line;
    uint32_t count;
    uint32_t unused;
    struct spool_line rows[];
};

/* One path of sampled frames. A root stands for where in the recorded calls they were found. */
struct spool_sample {
    /*
     * The low bits number the function, and are 0 in a root. The high bits hold the line or address
     * that the function was running, or 0.
     */
    uint32_t function;
    uint32_t parent;      /* of a root, a spool_node or 0 */
    int32_t thread_id;    /* 0 while unused */
    uint16_t thread_slot; /* threads that follow each other may share one */
    uint16_t before_init;
    int64_t samples; /* with this as their innermost frame */
    int64_t ticks;   /* with this as their innermost frame */
};

/* This flag is added to a line sample's SAMPLE_IN_KERNEL if the thread was in no system call. */
enum { SPOOL_SAMPLE_IN_FAULT = 1 << 8 };
/* This flag is added to any state if the thread had the GIL while another thread waited for it. */
enum { SPOOL_SAMPLE_HOLDS_GIL = 1 << 9 };

/* The samples that found a track in one line of the program's own, doing the same thing. */
struct spool_line_sample {
    /*
     * The low bits number a function, and the high bits its line. It is 0 while the row is unused.
     */
    _Atomic uint32_t place;
    uint32_t track;  /* the offset of its root, or 0 for a thread that has none */
    uint32_t node;   /* the innermost recorded call, or 0 */
    uint16_t native; /* the function that was running, or 0 for the interpreter */
    uint16_t state;
    int64_t samples;
    int64_t ticks;
    int64_t first_ticks;
    int64_t last_ticks;
    float probes;       /* how many samples timed their core */
    float probe_speeds; /* the sum of their speeds, in probes a tick */
};

/* A series with this measure counts the calls of a node, and its `track` is the node's offset. */
enum { SPOOL_SERIES_OF_CALLS = 1 << 8 };

/* A thread's ticks in one innermost line or, without a place, a measure of the machine. */
struct spool_time_series {
    uint32_t place; /* this and `track` are as in a spool_line_sample */
    uint32_t track;
    uint32_t measure; /* a sample_state, or else a machine_measure */
    uint32_t unused;
    struct time_cells cells;
};

/* No sound sum of times or counts reaches this value. */
#define SPOOL_LONGEST_SUM (INT64_C(1) << 56)

/* What one thread did in the parallel regions of one line. A worker's spinning has no line. */
struct spool_thread_work {
    uint32_t place;  /* as in a spool_line_sample, or 0 */
    uint32_t track;  /* the offset of the root of the thread that starts the regions, or 0 */
    uint16_t member; /* 0 is the thread that starts the regions, and any other is a worker */
    uint8_t pool;    /* tells the process's runtimes apart */
    uint8_t runtime;
    uint32_t unused;
    int64_t samples;
    int64_t working_ns;       /* processor time */
    int64_t spinning_ns;      /* processor time */
    int64_t blas_ns;          /* the part of the work that was a BLAS's */
    int64_t asleep_ns;        /* of the starter, while it waited for the workers */
    int64_t still_waiting_ns; /* the part of its waiting that the sample before had found too */
    int64_t first_ticks;
    int64_t last_ticks; /* 0 while the row is being filled */
};

static inline uint64_t spool_thread_key(const struct spool_thread_work *row)
{
    return hash_add(hash_add(row->place, row->track),
                    (uint64_t)row->member << 16 | (uint64_t)row->pool << 8 | row->runtime);
}

/* Point-to-point messages sent to one world rank; unused while `count` is 0. */
struct spool_traffic {
    int64_t peer;
    int64_t count;
    int64_t bytes;
};

/* What one track did with one file from one line. */
struct spool_file_use {
    uint32_t name; /* the offset of a text */
    uint32_t node; /* of the file's first use */
    uint32_t site;
    uint32_t within_mpi; /* whether MPI made the calls, so that their time is MPI's */
    int64_t size_bytes;  /* of a file of which much was read; or 0 */
    int64_t sums[FILE_SUMS];
};

/* The memory that is held because of one call path and line. */
struct spool_memory_line {
    uint32_t node;
    uint32_t site;
    int64_t growths;     /* by a block, or seen while the line ran */
    int64_t first_ticks; /* of the first growth */
    int64_t last_ticks;  /* of the latest growth */
    struct spool_holding {
        int64_t bytes;
        int64_t
            at_peak_bytes; /* at the peak numbered `peak`; at a later peak, the line held `bytes` */
        int64_t peak;
    } held[MEMORY_MEASURES];
};

/* What some processes held all at once because of one line, from `from_ticks` to `until_ticks`. */
struct spool_memory_episode {
    int64_t from_ticks;
    int64_t until_ticks;
    int64_t growths;
    int64_t first_ticks;
    int64_t last_ticks;
    int64_t grown_bytes;
    int64_t at_peak_bytes; /* -1 unless allocations were sampled */
    int64_t at_end_bytes;  /* -1 unless allocations were sampled */
};

/* This row stands for the spool_memory_lines of children that have ended (memory_episodes.h). */
struct spool_folded_memory_line {
    uint32_t node;
    uint32_t site;
    struct spool_memory_episode most;
    struct spool_memory_episode latest;
};

/*
 * A process's part in a pool. Without a track, the process has made the pool. With a track, the
 * track's thread works for the pool.
 */
struct spool_pool {
    uint64_t id;
    char library[24];
    uint32_t flags;  /* enum pool_flag */
    int32_t workers; /* that the process offers to a pool that spans ranks, or 0 */
    int32_t pid;
    uint32_t track;      /* the offset of its root, or 0 */
    int64_t born_ticks;  /* when the process began */
    int64_t ready_ticks; /* when this row was made */
    /* These three describe the task that the worker is running, unless `running_ticks` is 0. */
    int64_t running_ticks;
    int64_t running_key;
    uint32_t running_function;
};

/* Work that was handed to a pool, once or several times in a row. */
struct spool_submission {
    uint64_t pool;
    int64_t key; /* this and `site` are those of the first submission */
    int64_t count;
    int64_t first_ticks;
    int64_t last_ticks;
    int64_t bytes;   /* where the workers cannot count them, or 0 */
    uint32_t site;   /* 0 if the thread ran none of the program's own code */
    int32_t workers; /* the pool's size, or -1 */
};

/* A task that a worker ran, or several in a row. */
struct spool_task {
    uint64_t pool;
    int64_t key; /* of the first task, or -1 if the pool's tasks start in order */
    int64_t count;
    int64_t start_ticks;
    int64_t end_ticks;
    int64_t busy_ticks;
    int64_t processor_ns;
    int64_t bytes;
    int64_t result_bytes;
    int64_t input_key; /* of one of the tasks whose results the first task needs */
    int32_t inputs;    /* how many results the first task needs */
    uint32_t function; /* of the first task, or 0 */
    uint32_t track;
    int32_t pid;
    uint32_t is_unfinished;
};

static inline void spool_task_add(struct spool_task *sum, const struct spool_task *task)
{
    if (task->start_ticks < sum->start_ticks)
        sum->start_ticks = task->start_ticks;
    if (task->end_ticks > sum->end_ticks)
        sum->end_ticks = task->end_ticks;
    sum->count += task->count;
    sum->busy_ticks += task->busy_ticks;
    sum->processor_ns += task->processor_ns;
    sum->bytes += task->bytes;
    sum->result_bytes += task->result_bytes;
}

/*
 * Fills in the task that a worker had not finished at `end_ticks`. Returns whether there was one.
 */
static inline bool spool_task_running(struct spool_task *task, const struct spool_pool *worker,
                                      int64_t end_ticks)
{
    if (worker->running_ticks <= 0)
        return false;
    if (end_ticks < worker->running_ticks)
        end_ticks = worker->running_ticks;
    *task = (struct spool_task){.pool = worker->id,
                                .key = worker->running_key,
                                .count = 1,
                                .start_ticks = worker->running_ticks,
                                .end_ticks = end_ticks,
                                .busy_ticks = end_ticks - worker->running_ticks,
                                .function = worker->running_function,
                                .track = worker->track,
                                .pid = worker->pid,
                                .is_unfinished = true};
    return true;
}

/* Something that a communication call waits for. Any collective has the kind OPERATION_BARRIER. */
struct spool_wait {
    uint32_t kind;
    uint32_t communicator;
    int32_t peer;
    int32_t tag;
};

enum track_role {
    TRACK_OF_THREAD = 0,
    TRACK_SCRATCH = 1, /* holds calls that are not for the trace */
    TRACK_SAMPLER = 2, /* its records' nodes are spool_samples */
    TRACK_ASYNC = 3,   /* not a thread: its nodes' parents are the paths that issued the work */
    TRACK_ROLE_COUNT
};

/* A thread's share of the spool. When the thread ends, a later one takes the track over. */
struct spool_track {
    _Atomic uint32_t depth; /* index of the innermost frame; frame 0 holds the root */
    _Atomic uint32_t frames;
    uint32_t buffer; /* record n stands at n % SPOOL_BUFFER_RECORDS until it is appended */
    uint32_t root;
    _Atomic int64_t records; /* published so far */
    int64_t last_ticks;      /* of the latest entry or exit */
    int64_t comm_ticks;      /* in communication calls that have ended */
    int64_t paused_ticks;    /* when a pause ended the calls that are still on the stack, or 0 */
    int64_t dropped_events;
    int32_t thread_id; /* of its first thread */
    uint32_t role;
    uint32_t wait_count; /* of the running communication call, if one is */
    struct spool_wait waits[SPOOL_MAX_WAITS];

    /* Version 1 ends here. */
    uint32_t name;    /* the offset of a text, if the track is not a thread's */
    uint32_t device;  /* one more than the number of the GPU that it runs on, or 0 */
    uint32_t pending; /* of NCCL's track: the function of the unfinished operation in `waits` */
    int32_t pid;      /* in a fold, the process of the track's first thread */

    /*
     * The time that samples saw outside communication and waits for the GIL. A thread that keeps
     * the GIL from another is active even while it is blocked.
     */
    int64_t active_ticks;
    int64_t inactive_ticks;
    _Atomic uint32_t awaits_gil; /* at this moment */
};

/* Returns how many of a track's records are in its buffer. A fold's buffer has room for no more. */
static inline size_t spool_track_tail_records(int64_t records)
{
    if (records <= 0)
        return 0;
    return (size_t)((records - 1) % SPOOL_BUFFER_RECORDS) + 1;
}

#define SPOOL_V1_TRACK_BYTES offsetof(struct spool_track, name)

enum { RECORD_CALL = 0x40, RECORD_POLLS = 0x41, RECORD_CONTINUED = 0x42, RECORD_KIND_BITS = 8 };

/*
 * A thinned timeline (lib/spool/thinning.h) has three more kinds of record.
 *
 * A hole stands for dropped calls. Its head holds their number, its end is that of the last dropped
 * call, and its node is that of a dropped call that communicated, or 0. The operations before a
 * hole are of three sorts:
 *   - An operation without a correlation id only fills its slot for later repeats.
 *   - An operation of a kind with TRAIT_SKIPPED counts dropped operations. If it counts
 *     collectives and has a peer, the peer is a node whose accesses to a file may be collective.
 *   - Any other operation ends a request whose beginning was kept.
 */
enum {
    RECORD_HOLE = 0x43,
    RECORD_STRETCH = 0x44, /* a stretch begins: the calls that follow are not kept for being rare */
    RECORD_RARE = 0x45,    /* its head holds the pause before the call in the next record */
    DIGEST_CORRELATION = 1 /* of a count, to keep it out of the slots */
};

/* A call's operations come directly before the call's own record. */
struct spool_record {
    /*
     * The low byte is a RECORD_* or an operation_kind. The higher bytes hold a call's duration, an
     * operation's bytes or, for an operation with a shape, one more than its FLOPs.
     */
    uint64_t head;
    union {
        struct {
            int64_t end_ticks;
            uint32_t node;
            union {
                uint32_t polls;   /* how many this record stands for */
                uint32_t repeats; /* of any other call: a byte for each repeated operation */
            };
        } call;
        struct {
            union {
                uint32_t words[3];
                struct spool_envelope {
                    uint32_t communicator; /* from 1; 0 if unknown */
                    int32_t peer;
                    int32_t tag;
                } envelope;
                struct spool_shape {
                    int32_t m;
                    int32_t n;
                    int32_t k;
                } shape; /* of a kind with TRAIT_SHAPE */
            };
            uint32_t correlation; /* 0 if the operation began and ended in this call */
        } operation;
    };
};

static inline bool record_is_call(const struct spool_record *record)
{
    uint8_t kind = (uint8_t)record->head;
    return kind == RECORD_CALL || kind == RECORD_POLLS || kind == RECORD_CONTINUED;
}

/*
 * Most operations recur. Writer and reader each keep, for a track, the latest operation without a
 * correlation id in each of these slots. A call's last operations, if they are there already, get
 * no records: `repeats` holds their slots, the earliest in its highest byte that is not 0.
 */
enum { SPOOL_REPEAT_SLOTS = 256 };

static inline uint32_t spool_repeat_slot(uint64_t head, uint32_t first, uint32_t second,
                                         uint32_t third)
{
    uint32_t mixed = (uint32_t)head * 0x9e3779b1u + first * 0x85ebca6bu + second * 0xc2b2ae35u +
                     third * 0x27d4eb2fu;
    return (mixed >> 16) * (SPOOL_REPEAT_SLOTS - 1) / 0x10000 + 1;
}

#define SPOOL_BUFFER_BYTES (SPOOL_BUFFER_RECORDS * sizeof(struct spool_record))
