/*
 * A job: the processes that give one trace. Whichever source brings them together, as MPI does,
 * says here which rank this process is. The job then handles its identity, its checkpoints and, at
 * the end, the alignment of its clocks and the merging of its spools.
 *
 * One thread calls these, in this order. A process that joins no job is a job of one. Where two
 * sources both have a job, the larger is the process's; of two equal ones, that with a transport.
 */
#pragma once

#include "common/process_group.h"

struct job {
    int rank, size;
    bool secondary; /* it was started by another job, and leaves the trace's name to that one */
    /* The texts must last as long as the process. */
    const char *library;       /* MPI's name and version, or NULL */
    const char *library_mark;  /* a part of its path, by which other ranks are known; or NULL */
    const char *if_unfinished; /* what to say if a rank exits without job_finish */

    bool ends_apart;   /* it has no transport, so it ends as its ranks exit (last_rank.h) */
    uint64_t key;      /* of such a job: equal in all its ranks, for where no launcher names it */
    uint32_t restarts; /* of an elastic job, before this attempt */
};

/* Before the library starts. A child of a recorded process now gets a run of its own. */
void job_prepare(void);
/* Instead, for a job that ends apart. False if the process stays in the job that it has. */
bool job_enter(const struct job *job);
/* Sends no message, since a rank without the preload could take it. Returns whether it records. */
bool job_join(const struct job *job);
/* Only notes the rank, for a library whose calls cannot be followed. */
void job_place(const struct job *job);
/* Whether the job that the process is in is this one. */
bool job_is_own(const struct job *job);
/* Ends the part of the run that the efficiencies are about. */
void job_leave(void);
/* Takes that back. */
void job_resume(void);

/* How the ranks exchange messages at the job's end, after the program's last one. */
struct job_transport {
    /* Waits for all ranks. It asks twice a second whether to go on, and is false if it gave up. */
    bool (*gather)(bool (*keeps_waiting)(int64_t waited_ns));
    /* The greatest of each value over all ranks, with as little memory as can be. */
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

/* For every process, as it exits. The status comes first, where it is known. */
void job_note_exit_status(int status);
void job_at_exit(void);
/* Instead of both, at _exit. In a child, even one of vfork, it does nothing. */
void job_at_immediate_exit(int status);
/* Whether this process owns a recording that has not ended. It is safe in a child of vfork. */
bool job_is_left_to_end(void);
/* For such a process, before an exec. `next_records` if the next program is sure to record too. */
void job_at_exec(bool next_records);
