/*
 * The cells of a notebook. IPython compiles each under a made-up file name, and a trace is to show
 * the notebook's name for it, and its text. While a cell is profiled, the Python package keeps a
 * list of them in a file, and names that in the environment of the kernel, its children and the
 * collector.
 *
 * The file has four texts for each cell, in the order of `struct cell`, and a zero byte ends each.
 * The cell that ran last comes last.
 */
#pragma once

#define CELL_LIST_VARIABLE "_MPYPROF_CELLS"

struct cell {
    const char *file;
    const char *name;
    int line_offset; /* how many lines the notebook shows above the source's first */
    const char *source;
};

/* The texts last only during each call. Without a list that can be read, there is no call. */
void cell_list_each(void (*visit)(const struct cell *cell, void *context), void *context);
