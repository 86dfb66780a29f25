/*
 * This module numbers the functions that this process has seen. Kind, file, line and qualified name
 * identify a function. Any thread may call. Names are copied; numbers start at 1 and stay valid
 * across a fork. Secrets are masked in files and in the names of regions and marks.
 */
#pragma once

#include "format/spool_format.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Past their limits, further functions, regions or marks share a number, and a place gets 0. */
uint32_t functions_intern(enum function_kind kind, const char *name, const char *file, int line,
                          const char *module);
uint32_t functions_intern_native(const struct spool_function *head, const char *name,
                                 const char *file, const char *module);
/*
 * From now on, what is interned in `file` gets `name` as its file's name, and a line that is
 * `line_offset` later.
 */
void functions_show_file_as(const char *file, const char *name, int line_offset);
/* A function is numbered even while the spool cannot grow. This writes those that had to wait. */
bool functions_are_in_spool(uint32_t up_to);
/*
 * Whose code a function is. An event is a mark, or an intercepted call other than on a file. A
 * region is the program's.
 */
enum function_owner { OWNER_LIBRARY, OWNER_PROGRAM, OWNER_EVENT };
/* These take no lock. */
enum function_kind functions_kind(uint32_t function);
enum function_owner functions_owner(uint32_t function);
bool functions_communicates(uint32_t function);
void functions_copy_name(uint32_t function, char *name, size_t size);
/* Copies the function's file, and returns its line. */
int functions_copy_place(uint32_t function, char *file, size_t size);

/* Writes all known functions to a new spool, and the one that stands for those past the limits. */
void functions_start(void);
/* Once recording has stopped, frees the memory. */
void functions_forget(void);
/* The lock is held across a fork. */
void functions_lock(void);
bool functions_try_lock(void);
void functions_unlock(void);
