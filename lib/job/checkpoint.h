/* Copies a node's spools beside the trace, where they outlive the node. */
#pragma once

#include "common/text.h"

/* Appends what is new. The caller holds the spool folder's lock. A failure keeps what was there. */
bool checkpoint_write(const char *spool_folder, const char *folder, struct failure *failure);
/* Removes this node's file, and the folder if that was the last. */
void checkpoint_remove(const char *spool_folder, const char *folder);
