/*
 * This header describes one finding: a loss of time, where it arises, and the cure that would end
 * it. A candidate fills in all but the last few fields, which the selection sets (findings.h).
 */
#pragma once

#include "analysis/findings/kinds.h"
#include "analysis/lines/user_lines.h"
#include "analysis/phases/phases.h"
#include "analysis/waits/waits.h"

/*
 * A cure rids this line of `work_s` on one rank, and of the same share of its work on the others.
 */
struct lightened_line {
    const struct function_profile *site; /* may be NULL */
    int64_t rank;
    double work_s;
};

enum { MOST_LIGHTENED_LINES = 2 };

/* A cure is a change to the run, which cures.h has the replay try. */
struct cure {
    enum cure_kind {
        CURE_NOT_REPLAYED, /* the replay has no model of it, so the candidate's sum stands */
        CURE_SHORTEN,      /* the cell shrinks on every rank, as it does by the saving on `rank` */
        CURE_LEVEL,        /* no rank spends more in the cell than `rank` does without its excess */
        CURE_REMOVE_CALLS, /* nobody makes the calls of the cell, or waits in them */
        CURE_BATCH_CALLS,  /* the calls go, since a few large calls take their place */
        CURE_HIDE_CALLS,   /* only `share_of_transfer` of their transfers holds a rank up */
        CURE_AT_ONCE,      /* no rank waits for its turn */
        CURE_SHARE_OUT,    /* in each step the ranks do equal parts of the cell's work */
        CURE_ADD_WORKER,   /* `rank` takes its part of the other ranks' work */
        CURE_GIVE_CORES,   /* no rank waits for a core */
        CURE_LIGHTEN,      /* nothing but `lines` and `share_of_transfer` changes */
    } kind;
    /* The cell is a line or, without one, a function with the libraries that it calls. */
    const struct function_profile *site;
    const struct function_profile *function;
    int64_t rank;
    /* These shares of the cell on `rank` stay after each of an imbalance's two cures. */
    double share_without_excess;
    double share_when_balanced;
    double share_of_transfer;
    /* These lines make the calls, or pickle and unpickle for them. */
    struct lightened_line lines[MOST_LIGHTENED_LINES];
    double added_s; /* the time that the cured run takes beyond what the replay has */
    double early_s; /* the part of the saving that comes before the runtime, where no rank waits */
    /*
     * With CURE_LEVEL this is the most that the first replay saw it could save, and with
     * CURE_HIDE_CALLS the work that the calls could hide behind. It is NaN if there is no limit.
     */
    double limit_s;
    double least_s;    /* a cure that saves less is not worth its trouble */
    bool needs_replay; /* only a replay can tell whether it saves anything */
    bool is_of_bursts; /* the replay has shown that the fault lies in some of the calls only */
};

/*
 * The depth says how near the root of a fault a finding is. Of two findings that claim the same
 * time, the nearer explains the other.
 */
enum depth {
    DEPTH_GIL = -3, /* a helper that takes the main thread's GIL also takes its core */
    DEPTH_MACHINE = -2,
    DEPTH_NEEDLESS, /* it says that work need not be done at all */
    DEPTH_CAUSE,    /* it says what the code does wrong */
    DEPTH_PATTERN,  /* it says how time is lost, which a cause may explain */
    DEPTH_WAITING,  /* it says only who is late */
    DEPTH_IDLE_GPU, /* anything that delays the host may explain it */
};

/*
 * A claim is the time that a cure takes away. A finding whose own time lies within it is a symptom.
 */
struct claim {
    enum depth depth;
    const struct function_profile *site;     /* the time on this line */
    const struct function_profile *function; /* the time in this function */
    const bool *functions;                   /* by id: the time in each of these */
    bool lateness_at_call; /* the lateness of one rank after another, at the finding's call */
    bool all_lateness;     /* the lateness of one rank after another, at any call */
    bool lateness_of_rank; /* the lateness of the finding's rank, in any function */
    bool spinning;         /* lateness that spinning threads would cause */
    bool workers;          /* the time of the ranks that this one feeds */
    bool helper;           /* the time of a thread or child of the finding's rank */
    bool imports;
    bool idle_gpu;
    bool is_alternative; /* what it explains could also be cured by itself */
};

/* A doubt says what the state of the machine means for a finding. */
enum doubt {
    DOUBT_NONE,
    DOUBT_DISTORTED,      /* the ranks' lack of cores has distorted it */
    DOUBT_UNSTEADY_CORES, /* the cores' changing speeds may explain a part of it */
    DOUBT_EXPLAINED,
};

struct finding {
    enum finding_kind kind;
    int64_t rank;                            /* may be TRACE_UNKNOWN */
    const struct function_profile *function; /* this and the next four may be NULL */
    const struct function_profile *library;  /* where the function spends the time */
    const struct function_profile *allocating_line;
    const struct function_profile *call; /* that communicates, or reads or writes */
    const struct function_profile *line; /* the site of that call */

    /*
     * These lines of the program's own code are the cause, and the place where `call` is made.
     * Either may be unknown.
     */
    struct user_line cause_line;
    struct user_line wait_line;
    /* If the slow rank is blocked, these say where, and whether `function` is what it waits for. */
    struct user_line blocked_line;
    bool is_awaited;

    /* These are the waiting that the fault causes and the ranks that wait, if they are known. */
    double wait_s;
    char waiters[24];

    union {
        struct imbalance_evidence imbalance; /* of the kinds that finding_is_imbalance names */
        struct calls_evidence calls;         /* tiny messages and I/O, and many collectives */
        struct master_evidence master;
        struct pickling_evidence pickling;
        struct pool_evidence pool; /* the four kinds about tasks */
        struct growth_evidence growth;
        const struct slowdown *slowdown;
        struct garbage_evidence garbage;
        struct gil_evidence gil;
        struct page_fault_evidence page_faults;
        struct import_evidence imports;
        struct training_evidence training; /* the data loader, slow steps, exposed communication */
        struct machine_evidence machine;   /* the four kinds of the machine */
        struct parallel_line uneven_threads;
        struct held_threads_evidence held_threads; /* unused cores, and a narrow binding */
        struct gpu_evidence gpu;
        struct file_evidence file; /* the other kinds about files */
        struct memory_evidence memory;
    };

    struct cure cure;
    struct claim claim;
    /*
     * A candidate gives these as sums of recorded time, and a replay of the cure replaces them.
     * `saving_s` is NaN if the cure saves no time, or an unknown time. For an imbalance, `saving_s`
     * comes from removing the excess, and `balancing_s` from sharing the work out.
     */
    double saving_s;
    double balancing_s;
    double at_stake_s; /* decides whether it is worth showing */
    double urgency_s;  /* it is listed as if it saved at least this much */
    enum doubt doubt;

    enum phase phase;    /* the phase that holds the loss, or else PHASE_WHOLE_RUN */
    bool is_replayed;    /* its savings are a replay's */
    bool is_held_back;   /* the replay shows another rank to be nearly as slow */
    bool is_uncertain;   /* the machine has distorted the ranks' times */
    bool is_second_cure; /* another finding tells of the same waiting, so only JSON lists it */
};

static inline bool finding_is_imbalance(const struct finding *finding)
{
    return finding->kind == FINDING_IMBALANCE || finding->kind == FINDING_MOVING_IMBALANCE ||
           finding->kind == FINDING_SERIAL_WORK || finding->kind == FINDING_SERIAL_IO;
}

static inline bool finding_is_of_machine(const struct finding *finding)
{
    return finding->kind == FINDING_TOO_MANY_THREADS || finding->kind == FINDING_SHARED_CORES ||
           finding->kind == FINDING_BUSY_NODE || finding->kind == FINDING_CPU_QUOTA ||
           finding->kind == FINDING_NARROW_BINDING;
}

/* Returns whether the fault is the communication call itself. */
static inline bool finding_is_of_calls(const struct finding *finding)
{
    return finding->kind == FINDING_PICKLING || finding->kind == FINDING_TINY_MESSAGES ||
           finding->kind == FINDING_SMALL_COLLECTIVES || finding->kind == FINDING_TINY_IO ||
           finding->kind == FINDING_NEEDLESS_BARRIER ||
           finding->kind == FINDING_FREQUENT_COLLECTIVE || finding->kind == FINDING_IDLE_MASTER ||
           finding->kind == FINDING_SLOW_POLLING || finding->kind == FINDING_EXPOSED_COMMUNICATION;
}

/* The call must be one that reads or writes a file. */
static inline bool finding_call_is_collective(const struct function_profile *call)
{
    return strstr(call->name, "_all") || strstr(call->name, "_ordered");
}
