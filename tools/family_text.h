/* Prints the ranks' uncaught exceptions and their children, with those that are alike together. */
#pragma once

#include "analysis/waits/wait_for_graph.h"
#include "tools/json.h"
#include "tools/stack_text.h"

/* The ranks whose scripts raised an exception, and the ranks that wait for those. */
void family_text_print_exceptions(const struct wait_for_graph *graph, const struct profile *profile,
                                  size_t most_groups);
/* The children whose roles lie from `first` to `last`. */
void family_text_print_children(const struct wait_for_graph *graph, const struct profile *profile,
                                enum child_role first, enum child_role last,
                                struct wait_for_limits limits);

/* The keys "exception" and "children" of one rank. */
void family_text_print_json(struct json *json, const struct family *family);
