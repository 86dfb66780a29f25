/*
 * This module decides where a process's spool files live: in its run's private folder, under its
 * rank's pid. Callers serialise these functions.
 */
#pragma once

#include "common/text.h"
#include "format/spool_format.h"
#include "lib/process/launcher.h"

#include <limits.h>

struct spool_place {
    char folder[PATH_MAX];
    char stem[PATH_MAX]; /* the files' path without a suffix */
    char run[SPOOL_RUN_BYTES];
    int owner_pid;
};

/* Joins the run of the nearest recorded ancestor. It returns false if there is none. */
bool spool_folder_find_ancestor(struct spool_place *place);
/*
 * Makes the folder of a run that this process is a rank of, within `base`. The run's id comes from
 * the launch's key, and is none that an earlier run's spool or checkpoint still has. Without a key
 * the id is new.
 */
bool spool_folder_make(struct spool_place *place, const char *base, struct launch launch);
bool spool_folder_make_private(const char *folder);
/* Creates the two files and returns the state file, open, or -1. */
int spool_folder_create_files(struct spool_place *place);
/* An owner takes along the files of its children. */
bool spool_folder_move_files(const struct spool_place *from, struct spool_place *to);
int spool_folder_open_file(const struct spool_place *place, const char *suffix, int flags);
/* Whether the owner has joined a job. */
bool spool_folder_owner_is_rank(const struct spool_place *place);
/* What the owner spares of the file system (spool_room.h). */
int64_t spool_folder_spared_bytes(const struct spool_place *place);

/* A driver is an owner that started a job of its own. It leaves the trace's name to that job. */
void spool_folder_mark_driver(const struct spool_place *place);
bool spool_folder_is_driver(const struct spool_place *place);

/*
 * Removes the files of an owner and its children, or all files if `owner_pid` is 0. It removes the
 * folder too if those were the last, and returns whether the folder is gone.
 */
bool spool_folder_remove(const char *folder, int owner_pid);

/* The shortage that an errno stands for. */
enum shortfall spool_shortfall_of(int error);
