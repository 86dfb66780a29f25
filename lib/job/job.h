/*
 * This module makes processes into a job, which gives one trace. Whichever source brings them
 * together, as MPI does, says here which rank this process is. The job then handles its identity,
 * its checkpoints and, at the end, the alignment of its clocks and the merging of its spools.
 *
 * One thread calls these functions, in this order. A process that joins no job is a job of one.
 * Where two sources both have a job, the process belongs to the larger job. Of two equal jobs, it
 * belongs to the one with a transport.
 */
#pragma once

#include "common/process_group.h"

struct job {
    int rank;
    int size;
    bool secondary; /* it was started by another job, and leaves the trace's name to that one */
    /* The texts must last as long as the process. */
    const char *library;       /* MPI's name and version, or NULL */
    const char *library_mark;  /* a part of its path, by which other ranks are known; or NULL */
    const char *if_unfinished; /* what to say if a rank exits without job_finish */

    bool ends_apart;   /* it has no transport, so it ends as its ranks exit (last_rank.h) */
    uint64_t key;      /* names a job that ends apart, where no launcher does */
    uint32_t restarts; /* of an elastic job, before this attempt */
};

/*
 * This is called before the job's library starts. A child of a recorded process now gets a run of
 * its own.
 */
void job_prepare(void);
/*
 * Takes the place of job_prepare for a job that ends apart. It returns false if the process stays
 * in the job that it has.
 */
bool job_enter(const struct job *job);
/*
 * Joins the job, and returns whether the process records. It sends no message, since a rank without
 * the preload could take that for the program's.
 */
bool job_join(const struct job *job);
/* Only notes the rank, for a library whose calls cannot be followed. */
void job_place(const struct job *job);
/* Whether the job that the process is in is this one. */
bool job_is_own(const struct job *job);
/* Ends the part of the run that the efficiencies are about. */
void job_leave(void);
/* Undoes job_leave. */
void job_resume(void);

/* How the ranks exchange messages at the job's end, after the program's last one. */
struct job_transport {
    /* Waits for all ranks. It asks twice a second whether to go on, and is false if it gave up. */
    bool (*gather)(bool (*keeps_waiting)(int64_t waited_ns));
    /* Finds the greatest of each value over all ranks, with as little memory as can be. */
    void (*maxima)(int64_t *values, int count);
    struct process_group (*open)(void);
    collect_function *(*load_parallel_writer)(void); /* may give NULL */
};

/*
 * Waits for the other ranks, unless some lack the preload or MPYPROF_COLLECT is `later`. A rank
 * that `may_owe_messages`, which others need in order to get here, waits for a short time only.
 */
void job_gather(const struct job_transport *transport, bool may_owe_messages);
/* Stops recording, and writes the trace: together if job_gather succeeded, else through files. */
void job_finish(void);

/* Ends the recording of a process that goes on. It sends no message, and waits for no rank. */
void job_end_early(void);

/* Every process calls these two as it exits. The status comes first, where it is known. */
void job_note_exit_status(int status);
void job_at_exit(void);
/*
 * Takes the place of job_note_exit_status and job_at_exit at _exit. In a child, even one of vfork,
 * it does nothing.
 */
void job_at_immediate_exit(int status);
/* Whether this process owns a recording that has not ended. It is safe in a child of vfork. */
bool job_is_left_to_end(void);
/*
 * A process whose job is left to end calls this before an exec. `next_records` says that the next
 * program is sure to record too.
 */
void job_at_exec(bool next_records);
