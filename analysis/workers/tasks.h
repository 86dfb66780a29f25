/*
 * This header defines tasks and their pools as data, for the modules that read, measure and replay
 * them.
 */
#pragma once

#include "analysis/totals/profile.h"
#include "common/map.h"

/* This is one task, or `count` short ones that a worker ran in a row. */
struct task {
    const struct function_profile *function; /* this and the submitting line may be NULL */
    const struct function_profile *site;
    int64_t rank;
    int64_t pid;
    int64_t thread; /* a row of the rank's threads, or -1 */
    int64_t worker; /* its number within the pool */
    int64_t count;
    int64_t submitted_ns; /* if `is_joined` */
    int64_t start_ns;
    int64_t end_ns;
    double busy_s;
    double processor_s;
    int64_t bytes;
    int64_t result_bytes;
    /* These three are as in the trace. */
    int64_t key;
    int64_t input_key;
    int64_t inputs;
    int64_t workers; /* the pool's size at that time */
    bool is_joined;
    bool is_fed; /* the pool's own thread submitted it, from an iterator of the program's */
    bool is_unfinished;

    /* The rest says what held the task up (task_replay.h). */
    bool begins_round; /* it was submitted only after all earlier tasks had ended */
    double delay_s;    /* the parent's time since the previous submission, or round */
    double cost_s;     /* for which its worker waited while the pool handed it over */
    double stall_s;    /* further waiting of that worker, which is too long to be such a cost */
    int64_t input;     /* an earlier task whose result it needs, or -1 */
};

struct submission {
    const struct function_profile *site; /* may be NULL */
    int64_t key;
    int64_t count;
    int64_t workers;
    int64_t bytes;
    int64_t first_ns;
    int64_t last_ns;
};

/* A member is a process that has made the pool, or a thread that works for it. */
struct pool_member {
    int64_t rank;
    int64_t pid;
    int64_t thread;
    int64_t workers;
    int64_t born_ns;
    int64_t ready_ns;
};

struct pool {
    char library[24];
    uint32_t flags;           /* enum pool_flag */
    int64_t rank;             /* the rank that submits to it, or else one that works for it */
    double weight;            /* how many ranks `rank` stands for */
    ARRAY(struct task) tasks; /* by their starts */
    ARRAY(struct submission) submissions;
    ARRAY(struct pool_member) members;

    /* Most of the pool's time comes from this line and function. Either may be NULL. */
    const struct function_profile *site;
    const struct function_profile *function;
    int64_t workers;
    int64_t task_count;
    int64_t round_count;
    int64_t bytes;
    int64_t result_bytes;
    int64_t from_ns; /* its first task's start */
    int64_t to_ns;   /* its last task's end */
    double busy_s;
    double offered_s;
    int64_t cores; /* that its workers share, or 0 if that is not known */
    /* This is the share of the tasks' delays in which the parent was at work, and not waiting. */
    double parent_share;
    bool is_team; /* it does the program's work in parallel, and is no helper in the background */
};

struct pools {
    ARRAY(struct pool) list;  /* those that ran tasks, the busiest first */
    bool lacks_some;          /* a process had too many to record */
    bool lacks_workers;       /* tasks were submitted to workers that this trace does not hold */
    bool lacks_parent;        /* tasks were run for a parent that it does not hold */
    struct map waiting_lines; /* by pools_line_key: where a parent waits for its pool */
    struct map waiting_functions; /* by id: the libraries' functions in which it does so */
    struct map task_lines;        /* by pools_line_key: lines that run within tasks */
    /*
     * A forked worker seems to run on the line that forked it. This maps that line to the pool's
     * site.
     */
    struct map forking_lines;
};

static inline double pool_span_s(const struct pool *pool)
{
    return (double)(pool->to_ns - pool->from_ns) / 1e9;
}

static inline uint64_t pools_line_key(const struct function_profile *site)
{
    return hash_text((uint64_t)site->line, site->file);
}
