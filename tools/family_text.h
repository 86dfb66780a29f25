/*
 * This module prints the ranks' uncaught exceptions and their children, and groups those that are
 * alike.
 */
#pragma once

#include "analysis/waits/wait_for_graph.h"
#include "tools/json.h"
#include "tools/stack_text.h"

/* Prints the ranks whose scripts raised an exception, and the ranks that wait for them. */
void family_text_print_exceptions(const struct wait_for_graph *graph, const struct profile *profile,
                                  size_t most_groups);
/* Prints the children whose roles lie from `first` to `last`. */
void family_text_print_children(const struct wait_for_graph *graph, const struct profile *profile,
                                enum child_role first, enum child_role last,
                                struct wait_for_limits limits);

/* Prints the keys "exception" and "children" of one rank. */
void family_text_print_json(struct json *json, const struct family *family);
