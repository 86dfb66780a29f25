/*
 * This module describes the program's libraries, as the sampler sees them. Their tables are read
 * from a mapping of our own if a dlclose could pull them away. Only the sampler's thread may call,
 * unless stated.
 */
#pragma once

#include "common/array.h"
#include "sources/sampler/symbol_table.h"

#include <link.h>
#include <stdint.h>

struct library {
    uintptr_t bias;
    uintptr_t start;
    uintptr_t end;
    int64_t id; /* as a spool_function's */
    char *path;
    char build_id[2 * 32 + 1];
    bool hidden; /* the interpreter, or mpyprof */
    bool is_libc;
    bool resolved; /* whether `path`, `hidden` and `is_libc` are final */
    bool is_blas;  /* thread_runtimes.h sets it */
    enum { LIBRARY_LOADED, LIBRARY_JUST_UNLOADED, LIBRARY_JUST_LOADED } change;

    ARRAY(ElfW(Phdr)) segments;
    ARRAY(struct symbol_extent) symbols; /* that have been looked up, by address in the file */
    const uint8_t *image;                /* NULL if the file is not the one that was loaded */
    size_t image_bytes;
    bool opened;
    bool image_is_ours;
    bool variable_sought;
    struct symbol_extent variable;
};

/* Follows dlopen and dlclose since the last call. Returns whether there were any. */
bool libraries_refresh(void);
/* Visits the libraries that the last refresh has found. */
void libraries_visit_new(void (*visit)(struct library *library));
/*
 * The result is also NULL where two libraries have had the address between the last two refreshes.
 */
struct library *libraries_find(uintptr_t address);
/* The file's bytes for an address that has all of these segment flags, or NULL. */
const void *libraries_bytes(struct library *library, uintptr_t address, size_t size,
                            uint32_t flags);
/*
 * Returns the address of a variable, or 0, in a library whose name begins with `library_name`. A
 * library can be asked for only one variable.
 */
uintptr_t libraries_find_variable(const char *library_name, const char *name, size_t size_bytes);
/* The function around an address, or 0 if the library is hidden. */
uint32_t libraries_intern_function(struct library *library, uintptr_t address);

/* The sorted table of .eh_frame_hdr. */
struct unwind_table {
    uintptr_t base;
    uintptr_t entries;
    size_t count;
};

bool libraries_unwind_table(struct library *library, struct unwind_table *table);

/* A function, and the address of its entry in .eh_frame. */
struct unwind_entry {
    uintptr_t start;
    uintptr_t description;
    size_t size_bytes;
};

/*
 * Returns false unless an entry covers the address. `found` is then the entry before the address,
 * if there is one.
 */
bool libraries_find_unwind_entry(struct library *library, uintptr_t address,
                                 struct unwind_entry *found);
/* Whether the function around `address` has unwind information. If not, `start` is a guess. */
bool libraries_find_function(struct library *library, uintptr_t address, uintptr_t *start);

/*
 * Returns the site `python_site`, which may be 0, with the C or Fortran caller at `return_address`
 * added, unless that caller lies in Python's MPI bindings. Any thread may call, and errno is kept.
 */
uint32_t libraries_native_site(uint32_t python_site, uintptr_t return_address);
