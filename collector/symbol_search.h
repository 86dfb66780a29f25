/*
 * Finds the symbols of many addresses in one pass over a library's symbol table. libdw passes over
 * the table for each address, and a large library has hundreds of thousands of symbols.
 */
#pragma once

#include "common/array.h"

#include <elfutils/libdwfl.h>

struct sought_address {
    uint64_t address;
    const char *name; /* or NULL; it belongs to the module */
    uint64_t start, size_bytes;
    int binding;
};

/* Zero-initialise it, and free `sought.items`. */
struct symbol_search {
    ARRAY(struct sought_address) sought;
};

/* Before the search runs. False when out of memory. */
bool symbol_search_add(struct symbol_search *search, uint64_t address);
void symbol_search_run(struct symbol_search *search, Dwfl_Module *module);
/* NULL if no symbol holds the address, or it was not added. */
const char *symbol_search_name(const struct symbol_search *search, uint64_t address);
