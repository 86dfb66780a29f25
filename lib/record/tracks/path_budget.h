/*
 * This module decides which call paths get nodes. Records and samples refer to nodes, so none can
 * be taken back, and what runs first must be kept from using them all. The room is in three parts:
 * for the first paths, whatever they are; for new paths, of which each call may use only a share;
 * and for paths that have proved to matter, by recurring or by lasting long.
 */
#pragma once

#include "lib/record/tracks/track.h"

enum { PATH_BUDGET_DEPTH = 1024 }; /* deeper paths fold */

enum path_room { PATH_FOLDS, PATH_IS_NEW, PATH_MATTERS };

void path_budget_start(void);
/*
 * The innermost call is calling `function` on a path that has no node. This says which part of the
 * room is to give it one, or that it folds.
 */
enum path_room path_budget_judge(struct track *track, uint32_t function);
/* Does as path_budget_judge does, for a folded call that has just ended. */
enum path_room path_budget_judge_ended(const struct track *track, const struct spool_frame *frame,
                                       int64_t ticks);
/* Takes one node from that part of the room. It returns false if there is none left. */
bool path_budget_take(enum path_room room);

/* What is kept of a running call, once the first part is used up. */
struct path_share {
    int64_t start_ticks; /* with the function, tells whether this is still about the same call */
    uint32_t function;
    int32_t floor;     /* within the call, new paths get nodes while more than this are left */
    int32_t own_floor; /* the floor of the innermost call of the program's own code */
    bool is_own;
    bool within_library;
    uint64_t path;                /* a hash */
    int64_t folded_earlier_ticks; /* a folded call's node's exclusive time when it began */
};
