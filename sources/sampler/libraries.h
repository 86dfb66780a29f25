/*
 * The program's libraries, as the sampler sees them. Their tables are read from a mapping of our
 * own if a dlclose could pull them away. Only the sampler's thread may call, unless stated.
 */
#pragma once

#include "common/array.h"

#include <link.h>
#include <stdint.h>

struct symbol_extent {
    uintptr_t start, size_bytes;
};

struct library {
    uintptr_t bias, start, end;
    int64_t id; /* as a spool_function's */
    char *path;
    char build_id[2 * 32 + 1];
    bool hidden; /* the interpreter, or mpyprof */
    bool is_libc;
    enum { LIBRARY_LOADED, LIBRARY_JUST_UNLOADED, LIBRARY_JUST_LOADED } change;

    ARRAY(ElfW(Phdr)) segments;
    ARRAY(struct symbol_extent) symbols; /* that have been looked up */
    const uint8_t *image;                /* NULL if the file is not the one that was loaded */
    size_t image_bytes;
    bool opened, image_is_ours;
};

/* Follows dlopen and dlclose since the last call. Returns whether there were any. */
bool libraries_refresh(void);
/* NULL also where two libraries have had the address between the last two refreshes. */
struct library *libraries_find(uintptr_t address);
/* The file's bytes for an address that has all of these segment flags, or NULL. */
const void *libraries_bytes(struct library *library, uintptr_t address, size_t size,
                            uint32_t flags);
/* Puts it into the spool, once. */
void libraries_record(const struct library *library);

/* The sorted table of .eh_frame_hdr. */
struct unwind_table {
    uintptr_t base, entries;
    size_t count;
};

bool libraries_unwind_table(struct library *library, struct unwind_table *table);
/* Whether the function around `address` has unwind information. If not, `start` is a guess. */
bool libraries_find_function(struct library *library, uintptr_t address, uintptr_t *start);
/* The start of the function by the symbol table, else `guess`. */
uintptr_t libraries_find_symbol(struct library *library, uintptr_t address, uintptr_t guess);

/*
 * For any thread, and keeps errno: the site `python_site`, or 0, with the C or Fortran caller at
 * `return_address` added, unless that lies in Python's MPI bindings.
 */
uint32_t libraries_native_site(uint32_t python_site, uintptr_t return_address);
