/*
 * This module looks into the executable and libraries in this process, and can rebind what they
 * import.
 */
#pragma once

#include "common/map.h"

#include <link.h>
#include <stdbool.h>

/*
 * This is called as the process starts to be recorded. Until then, addresses are looked up in
 * slower ways.
 */
void loaded_objects_start(void);

/* The object that holds an address, in any namespace; or NULL. */
struct link_map *loaded_objects_at(const void *address);
/*
 * Returns the file name of the object that holds an address, or "". It is safe in a signal handler.
 */
const char *loaded_objects_name_at(const void *address);

/* The executable. Its list may be followed only where no other thread can load or unload. */
struct link_map *loaded_objects_first(void);
/* Whether the address lies in the code of the object that holds mpyprof. */
bool loaded_objects_is_ours(const void *address);

/*
 * Someone else's definition of `name`: in the global scope, else among the libraries of the code
 * at `caller`, else anywhere. Python loads its extensions, and so MPI, with local scope.
 */
void *loaded_objects_find(const char *name, const void *caller);

/* Calls `visit` for each object of the program, with a handle that is good during the call. */
void loaded_objects_each(void (*visit)(struct link_map *object, void *context), void *context);

/* Zero-initialise it. */
struct loaded_objects_seen {
    struct map objects;
    unsigned long long unloads;
};

/*
 * Calls `visit` for each object that is new since the last call. After a dlclose, it visits them
 * all.
 */
void loaded_objects_each_new(struct loaded_objects_seen *seen,
                             void (*visit)(struct link_map *object, void *context), void *context);

struct import {
    const char *name;
    bool weak;
    void *address; /* as it stands; not meaningful for a function that has yet to be called */
};

/* Calls `choose` for each undefined symbol that `object` uses; true rebinds it to `address`. */
void loaded_objects_rebind(struct link_map *object, bool (*choose)(struct import *, void *context),
                           void *context);
/*
 * Does as loaded_objects_rebind does, and also offers the object's own exported functions, where it
 * calls them by name or by a virtual table.
 */
void loaded_objects_rebind_all(struct link_map *object,
                               bool (*choose)(struct import *, void *context), void *context);

/* The loaded library with this file name, which then stays loaded; or NULL. */
struct link_map *loaded_objects_open(const char *name);

/* Makes later look-ups of an exported function find `replacement`, or with NULL pass it over. */
void loaded_objects_redirect(const void *function, const void *replacement);

/* Changes a word of a loaded object, even if its page is read-only. */
void loaded_objects_overwrite(uintptr_t *word, uintptr_t value);

/*
 * After loaded_objects_log_changes, every word that is overwritten in the program's objects is
 * logged, and so is every rebinding. All of these changes can then be undone, and made again. One
 * thread at a time calls these functions.
 */
void loaded_objects_log_changes(void);
void loaded_objects_undo_changes(void);
void loaded_objects_redo_changes(void);
