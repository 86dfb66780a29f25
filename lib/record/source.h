/*
 * This module tells the event sources, such as MPI, Python, BLAS and the sampler, about the life of
 * the process. Each source is a folder, and a row of the table in sources/table.c. No source
 * includes another.
 *
 * A source records with span.h (calls on the program's threads) and async_tracks.h (work that runs
 * elsewhere and is reported later). One that brings ranks together uses job.h.
 */
#pragma once

#include "common/compiler.h"

enum source_event {
    /* The preload has been loaded. Nothing records yet, and most processes never will. */
    ON_LOAD,
    /* This process has a spool. It comes again in a forked child that goes on to record. */
    ON_START,
    /* Libraries may have been loaded: an extension module is about to start, or MPI is. */
    ON_LIBRARY_LOADED,
    /* The interpreter is about to run the program, or goes on in a forked child. */
    ON_INTERPRETER_READY,
    /* The process has become a rank; the spool has its number. */
    ON_JOB_STARTED,
    /*
     * The measured part of a spool owner's run begins, on this thread. It begins with recording,
     * before ON_START and under the recorder's lock, and again when the process becomes a rank.
     */
    ON_INTERVAL_BEGIN,
    /* The measured part ends. This comes as the rank leaves its job, and again after ON_STOP. */
    ON_INTERVAL_END,
    /* The main script has ended, and the interpreter is about to free its objects and exit. */
    ON_SCRIPT_END,
    /* The calling thread is mpyprof's own, and is to stay out of the trace. */
    ON_THREAD_MUTED,
    /* Between these two the program counts its threads, and must find none of ours. */
    ON_THREAD_COUNT_BEGIN,
    ON_THREAD_COUNT_END,
    /*
     * The process is the child of a fork, or begins an episode. Earlier tracks and origins mean
     * nothing.
     */
    ON_FORK,
    /* A monitor is about to stop, and wants what is still buffered. */
    ON_FLUSH,
    /* Recording is about to end. This is the last chance to add what is still buffered. */
    ON_STOP,
    /* The process leaves by _exit, perhaps in a signal handler or in the child of a vfork. */
    ON_IMMEDIATE_EXIT,
    /* An episode (episode.h) has stopped. The process goes on, and is to pay nothing for us. */
    ON_EPISODE_END,
    /* An episode has its spool, in a process that may have been running for long. */
    ON_EPISODE_BEGIN,
    SOURCE_EVENT_COUNT
};

struct source {
    void (*on[SOURCE_EVENT_COUNT])(void); /* each may be NULL, and runs within a guard scope */
};

/*
 * The table ends with NULL. It is empty in the commands, which use the recorder without any source.
 */
extern HIDDEN const struct source *const *source_table;

/* Runs the hooks in the table's order, on the calling thread. */
void sources_notify(enum source_event event);
