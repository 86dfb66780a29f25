/*
 * This module follows torch.distributed's process groups. The default group makes the processes one
 * job, which is named by torchrun or else by the store through which its ranks meet.
 */
#pragma once

#include "lib/communication/communicators.h"
#include "sources/torch/call.h"

/* The table ends with a row of zeros. */
extern HIDDEN const struct torch_hook groups_hooks[];
/* Returns the name of a function that the library lacks, or NULL. */
const char *groups_find_functions(void *library);
/* Notes what this PyTorch lacks, or NULL. The user is told once the program makes a group. */
void groups_set_missing(const char *name);
/* Notes, and says once, that some of the program's communication is not recorded. */
void groups_note_unseen(const char *why);

/* Makes a child of torchrun a rank at once, so that it is one even if it never makes a group. */
void groups_follow_torchrun(void);
void groups_end_job(void);
void groups_leave_parent(void);

/*
 * Finds the group of a ProcessGroupGloo, on any thread. It returns false if the group was made
 * before a fork.
 */
bool groups_find(const void *back_end, struct communicator *group);
/* Whether the back end is the default group's, and has the job's ranks. */
bool groups_is_world(const void *back_end);
