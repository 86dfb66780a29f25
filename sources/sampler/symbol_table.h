/*
 * This module searches a library's symbols by reading its file a piece at a time, which takes no
 * memory.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* An extent's start is an address in the file. */
struct symbol_extent {
    uintptr_t start;
    uintptr_t size_bytes;
};

/* Each function gives a size of 0 if there is no such symbol. */
struct symbol_extent symbol_table_find_function(const char *path, uintptr_t address);
struct symbol_extent symbol_table_find_variable(const char *path, const char *name,
                                                size_t size_bytes);
