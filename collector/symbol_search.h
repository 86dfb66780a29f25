/*
 * This module finds the symbols of many addresses in one pass over a library's symbol table. libdw
 * would pass over the table for each address, and a large library has hundreds of thousands of
 * symbols.
 */
#pragma once

#include "common/array.h"

#include <elfutils/libdwfl.h>

struct sought_address {
    uint64_t address;
    const char *name; /* or NULL; it belongs to the module */
    uint64_t start;
    uint64_t size_bytes;
    int binding;
};

/* Zero-initialise a search, and free its `sought.items`. */
struct symbol_search {
    ARRAY(struct sought_address) sought;
};

/* Adds an address, before the search runs. Returns false when out of memory. */
bool symbol_search_add(struct symbol_search *search, uint64_t address);
void symbol_search_run(struct symbol_search *search, Dwfl_Module *module);
/* Returns NULL if no symbol holds the address, or if the address was not added. */
const char *symbol_search_name(const struct symbol_search *search, uint64_t address);
