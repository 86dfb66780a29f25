/*
 * This module divides the time of each of the program's own lines by rank, by use of time and by
 * cell of the run.
 *
 * The amounts are the ledger's, and the samples only tell in which cells they lie. A cell begins
 * where the main loop begins and where it ends, so the cells of a phase add up to the ledger's
 * figure for that phase. The grid points into the profile, which must outlive it.
 */
#pragma once

#include "analysis/ledger/ledger.h"
#include "analysis/ledger/time_uses.h"
#include "analysis/workers/tasks.h"

enum { GRID_CELLS = 128, GRID_MOST_RANKS = 32, GRID_MOST_LINES = 400 };

struct grid_line {
    struct user_line line;  /* on the rank where it takes longest, without spare time */
    double mean_s;          /* over the ranks, without spare time */
    double communication_s; /* a part of `mean_s` */
    double unplaced_s;      /* the part of `mean_s` that no sample saw, which is spread evenly */
    bool estimated;
    bool imports;
    /*
     * Each array, by position in the grid's ranks and by use, has the seconds in each cell. It is
     * NULL if there are none.
     */
    double *cells_s[GRID_MOST_RANKS][USE_COUNT];
};

struct line_grid {
    int64_t edges_ns[GRID_CELLS + 1];
    struct cell_range {
        int first;
        int end;
    } phases[PHASE_COUNT];
    size_t rank_count;
    struct grid_rank {
        int64_t rank;
        double share; /* the share of all ranks that it stands for */
    } ranks[GRID_MOST_RANKS];
    ARRAY(struct grid_line) lines; /* the longest on any rank first */
    struct map places;             /* maps pools_line_key to the line's index + 1 */
};

/* Zero-initialise the grid. On failure the trace says why. Free the grid either way. */
bool line_grid_compute(struct line_grid *grid, struct user_lines *lines,
                       const struct phases *phases, const struct pools *pools);
void line_grid_free(struct line_grid *grid);

/* Returns NULL if the line is not among the longest. */
const struct grid_line *line_grid_find(const struct line_grid *grid,
                                       const struct function_profile *site);
