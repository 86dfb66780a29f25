/*
 * The files that this process has used, and which descriptor is which. Any thread may call, within
 * a guard scope. Past a limit, and in Python's installed packages, a folder's files are one.
 */
#pragma once

#include "common/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A file is the offset of its name in the spool, which may have the last of these added. */
enum { FILE_UNKNOWN = 0, FILE_IGNORED = 1, FILE_INSTALLED = 2 };
enum { KNOWN_DESCRIPTORS = 1 << 16 };

extern HIDDEN _Atomic uint32_t file_names_by_descriptor[KNOWN_DESCRIPTORS];

/* `folder` is a descriptor, or AT_FDCWD. A name that is not known and does not exist is folded. */
uint32_t file_names_of_path(int folder, const char *path, bool exists);

/* For a descriptor that has just been opened. Returns the file, unless that is a pipe. */
uint32_t file_names_note_open(int descriptor, uint32_t file);

/* Asks the kernel, for a descriptor that was inherited, duplicated or opened unseen. */
uint32_t file_names_of_descriptor(int descriptor);

/* The rest need no guard, and are safe in a signal handler and after vfork. */
ALWAYS_INLINE uint32_t file_names_peek(int descriptor)
{
    return (unsigned)descriptor < KNOWN_DESCRIPTORS
               ? atomic_load_explicit(&file_names_by_descriptor[descriptor], memory_order_relaxed)
           : descriptor < 0 ? (uint32_t)FILE_IGNORED
                            : (uint32_t)FILE_UNKNOWN;
}

void file_names_forget(unsigned first, unsigned last);
void file_names_leave_parent(void);
