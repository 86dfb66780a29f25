/*
 * This module reads the list of a notebook's cells. IPython compiles each cell under a made-up file
 * name, but a trace should show the notebook's name for the cell, and its text. While a cell is
 * profiled, the Python package keeps a list of the cells in a file, and names that file in the
 * environment of the kernel, its children and the collector.
 *
 * The file has four texts for each cell, in the order of `struct cell`, and a zero byte ends each
 * text. The cell that ran last comes last.
 */
#pragma once

#define CELL_LIST_VARIABLE "_MPYPROF_CELLS"

struct cell {
    const char *file;
    const char *name;
    int line_offset; /* how many lines the notebook shows above the source's first */
    const char *source;
};

/*
 * Calls `visit` for each cell, if the list can be read. A cell's texts last only during its call.
 */
void cell_list_each(void (*visit)(const struct cell *cell, void *context), void *context);
