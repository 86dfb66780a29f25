/* Opens the trace that a command was given. */
#pragma once

#include "analysis/trace/trace.h"
#include "tools/cli.h"

/* The path may also be a spool or a checkpoint, which gives a snapshot. Close the trace either way.
 */
bool input_open(struct trace *trace, const char *path);
/* Likewise, but the work of its GPUs stays as it was measured. */
bool input_open_as_measured(struct trace *trace, const char *path);

/* The value of --ranks. Exits if it is not a list. */
const char *input_rank_list(const struct cli *cli, const char *value);
/* How many ranks the list chooses, which may be NULL for all. Exits if the trace lacks one. */
int64_t input_count_ranks(const struct cli *cli, const struct trace *trace, const char *list);
