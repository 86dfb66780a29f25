/*
 * This module prints a wait-for graph, in the same words for a running job and for a recovered one.
 */
#pragma once

#include "analysis/waits/wait_for_graph.h"
#include "tools/stack_text.h"

/*
 * Prints what went wrong, who waits for whom, and then the stacks, with those that are alike
 * together.
 */
void wait_for_graph_print(const struct wait_for_graph *graph, const struct profile *profile,
                          struct wait_for_limits limits);
/*
 * Prints only what went wrong, which a job that has ended may show too: exceptions, deaths and a
 * mismatch.
 */
void wait_for_graph_print_faults(const struct wait_for_graph *graph, const struct profile *profile,
                                 struct wait_for_limits limits);
