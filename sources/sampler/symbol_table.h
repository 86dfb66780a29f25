/* Searches a library's symbols by reading its file a piece at a time, which takes no memory. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* By address in the file. */
struct symbol_extent {
    uintptr_t start, size_bytes;
};

/* Each gives a size of 0 if there is none. */
struct symbol_extent symbol_table_find_function(const char *path, uintptr_t address);
struct symbol_extent symbol_table_find_variable(const char *path, const char *name,
                                                size_t size_bytes);
