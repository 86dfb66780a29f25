/*
 * This module reads and writes files without short transfers, and takes paths apart. A function
 * that fails leaves the cause in errno.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Declares a descriptor, or -1, that is closed when its block ends. Closing keeps errno. */
#define SCOPED_FILE __attribute__((cleanup(file_close), unused)) const int
void file_close(const int *file);
/* Closes every descriptor of the process. It is safe in a signal handler. */
void file_close_all(void);

/* Fails with ENODATA if the file ends first. */
bool file_read_at(int file, void *bytes, size_t size, uint64_t offset);
/* Fails with EFBIG where the write would raise SIGXFSZ. */
bool file_write_at(int file, const void *bytes, size_t size, uint64_t offset);
/* Whether a file may grow to this size without SIGXFSZ. */
bool file_size_allowed(uint64_t size_bytes);
/*
 * Returns what an ordinary user may still write on the file system of `path`, or INT64_MAX if that
 * is unknown.
 */
int64_t file_system_free_bytes(const char *path);

/* Reads the start of a small file and terminates it. Returns its length, or 0 on failure. */
size_t file_read_text(const char *path, char *text, size_t size);

/* Returns the terminated text of a regular file of at most 16 MiB, or NULL. The caller frees it. */
char *file_read_whole(const char *path);

const char *path_base(const char *path);
void path_folder(char *folder, size_t size, const char *path);
/* Joins a relative path to the current folder. Returns false if the result does not fit. */
bool path_absolute(char *absolute, size_t size, const char *path);
