/* The pieces in which the ranks' stacks and their children's stacks are both printed. */
#pragma once

#include "analysis/waits/family.h"
#include "tools/wording.h"

struct wait_for_limits {
    size_t groups, frames, ranks_in_group;
    size_t children; /* groups of those that have failed, and again of the others */
};

/* "rank 3" or "ranks 0-2". `members` is indexed by rank. */
struct words stack_text_ranks(const bool *members, const struct profile *profile);
/* The innermost calls, one to a row. */
void stack_text_print_calls(const call_stack *stack, size_t most_frames);
/* A line of source after words such as "blocked at". */
void stack_text_print_line(const char *words, const struct function_profile *line);
