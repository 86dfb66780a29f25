/* This module reads and writes lists of ranks or CPUs as people write them, such as "0-3, 64". */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns the highest number in the list, or -1 if the text is not a list. */
long rank_list_highest(const char *list);
bool rank_list_contains(const char *list, long rank);
/* Writes the indices that are true, as ranges. The list ends with "..." if they do not all fit. */
void rank_list_format(char *list, size_t size, const bool *included, size_t count);
