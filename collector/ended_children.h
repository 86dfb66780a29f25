/*
 * This module replaces the spools of children that have ended by their rank's fold (fold.h), while
 * the job runs. A fold lists its children, so a reader that also finds a child's own spool counts
 * the child once.
 */
#pragma once

#include <stdint.h>

/*
 * Folds the ended children of every owner that is still recording, and returns by how many bytes
 * the folder's state files have shrunk. The caller keeps readers and removers out of the folder.
 * Whatever cannot be folded stays as it is.
 */
int64_t ended_children_fold(const char *folder);
