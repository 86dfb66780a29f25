/* This module copies a node's spools beside the trace, where they outlive the node. */
#pragma once

#include "common/text.h"

enum checkpoint_kind {
    CHECKPOINT_INTERIM, /* the job goes on, so it takes at most half of the room that it has */
    CHECKPOINT_FINAL,
};

/* Appends what is new. The caller holds the spool folder's lock. A failure keeps what was there. */
bool checkpoint_write(const char *spool_folder, const char *folder, enum checkpoint_kind kind,
                      struct failure *failure);
/* Removes this node's files, and the folder too if no other node has files there. */
void checkpoint_remove(const char *spool_folder, const char *folder);
