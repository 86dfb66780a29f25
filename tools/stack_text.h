/*
 * This module prints the pieces that the ranks' stacks and their children's stacks have in common.
 */
#pragma once

#include "analysis/waits/family.h"
#include "tools/wording.h"

struct wait_for_limits {
    size_t groups;
    size_t frames;
    size_t ranks_in_group;
    size_t children; /* groups of children that have failed, and as many of the others */
};

/* Returns words such as "rank 3" or "ranks 0-2". `members` is indexed by rank. */
struct words stack_text_ranks(const bool *members, const struct profile *profile);
/* Prints the innermost calls, one to a row. */
void stack_text_print_calls(const call_stack *stack, size_t most_frames);
/* Prints a line of source after words such as "blocked at". */
void stack_text_print_line(const char *words, const struct function_profile *line);
