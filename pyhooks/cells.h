/*
 * The cells of a notebook. IPython compiles each under a made-up file name, and the trace is to
 * show the notebook's name for it, and its text. The Python package lists them in the episode's
 * file (lib/record/episode.h), which the kernel and its children read.
 */
#pragma once

/*
 * Each cell has four texts there, each ended by a zero byte: its file, its name, how many lines
 * the notebook shows above the first, and its source.
 */
void cells_read(const char *path);
