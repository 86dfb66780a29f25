/*
 * This module keeps marks, which are empty files in a run's checkpoint folder, so that nodes that
 * exchange no messages learn of each other. A mark's name says how many ranks it stands for, so one
 * listing counts them all.
 */
#pragma once

/* The node's ranks have the preload, and will come to the job's end. */
#define NODE_MARK_PRESENT "present"
/* One of the node's ranks has stopped waiting for the others. */
#define NODE_MARK_GAVE_UP "gave-up"
/* The node's ranks have ended, and their spools are in its checkpoint. */
#define NODE_MARK_ENDED "ended"

/* Sets the mark of the node that has this spool folder, in place of any earlier one of the kind. */
void node_marks_set(const char *checkpoints, const char *spool_folder, const char *kind, int ranks);
void node_marks_clear(const char *checkpoints, const char *spool_folder, const char *kind);
/* The number of ranks that the marks of all nodes stand for. */
int node_marks_count(const char *checkpoints, const char *kind);
