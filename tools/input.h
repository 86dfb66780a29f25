/* This module opens the trace that a command was given. */
#pragma once

#include "analysis/trace/trace.h"
#include "tools/cli.h"

/*
 * The path may also be a spool or a checkpoint, which gives a snapshot. Close the trace even if
 * this fails.
 */
bool input_open(struct trace *trace, const char *path);
/* Opens the trace as input_open does, but leaves the work of its GPUs as it was measured. */
bool input_open_as_measured(struct trace *trace, const char *path);

/* Returns the value of --ranks. Exits if the value is not a list. */
const char *input_rank_list(const struct cli *cli, const char *value);
/*
 * Returns how many ranks the list chooses. A NULL list chooses all. Exits if the trace lacks a rank
 * of the list.
 */
int64_t input_count_ranks(const struct cli *cli, const struct trace *trace, const char *list);
