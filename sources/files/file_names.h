/*
 * This module knows the files that this process has used, and which descriptor is which. Any thread
 * may call, within a guard scope, and nothing here waits or allocates. Past a limit, and in
 * Python's installed packages, a folder's files are one.
 */
#pragma once

#include "common/compiler.h"
#include "format/spool_format.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A file is the offset of its name in the spool, which may have FILE_INSTALLED added. */
enum { FILE_UNKNOWN = 0, FILE_IGNORED = 1, FILE_INSTALLED = 2 };
enum { KNOWN_DESCRIPTORS = 1 << 16 };

extern HIDDEN _Atomic uint32_t file_names_by_descriptor[KNOWN_DESCRIPTORS];

/*
 * This changes `path`, which is absolute. A name that is not known and does not exist is folded.
 * This function and the next two give FILE_UNKNOWN if the name is new and the recorder's locks are
 * taken.
 */
uint32_t file_names_intern(char path[SPOOL_NAME_BYTES], bool exists);
/* `folder` is a descriptor, or AT_FDCWD. */
uint32_t file_names_of_path(int folder, const char *path, bool exists);
/* Asks the kernel, for a descriptor that was inherited, duplicated or opened unseen. */
uint32_t file_names_of_descriptor(int descriptor);

/*
 * Gives the absolute name of `path` in the folder `descriptor`, or with NULL the name of the
 * descriptor itself. It returns false if that is no file. It is safe in a signal handler, even on a
 * small stack.
 */
bool file_names_spell(int descriptor, const char *path, char whole[SPOOL_NAME_BYTES]);

/* Notes a descriptor that has just been opened. It returns the file, unless the file is a pipe. */
uint32_t file_names_note_open(int descriptor, uint32_t file);

/* The rest need no guard, and are safe in a signal handler and after vfork. */
ALWAYS_INLINE uint32_t file_names_peek(int descriptor)
{
    if ((unsigned)descriptor < KNOWN_DESCRIPTORS)
        return atomic_load_explicit(&file_names_by_descriptor[descriptor], memory_order_relaxed);
    if (descriptor < 0)
        return FILE_IGNORED;
    return FILE_UNKNOWN;
}

void file_names_forget(unsigned first, unsigned last);
/* This is called with each new spool, as in a forked child. */
void file_names_start(void);
