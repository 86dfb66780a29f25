/*
 * This module words numbers and names as the terminal shows them. A result's text lasts until its
 * statement ends.
 */
#pragma once

#include "analysis/timeline/events.h"
#include "analysis/totals/profile.h"

struct words {
    char text[512];
};

/* Returns the ending that a noun such as "rank" takes after this number. */
static inline const char *wording_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

/* Returns the mark that stands before an estimate, or else the empty text. */
static inline const char *wording_estimate_mark(bool is_estimate)
{
    return is_estimate ? "~" : "";
}

/* These three take a function or a site that may be NULL, whose facts are then unknown. */
static inline const char *wording_name_of(const struct function_profile *function)
{
    return function ? function->name : NULL;
}

static inline const char *wording_file_of(const struct function_profile *function)
{
    return function ? function->file : NULL;
}

static inline int64_t wording_line_of(const struct function_profile *function)
{
    if (!function || !function->file[0])
        return TRACE_UNKNOWN;
    return function->line;
}

/* Each of these gives "?" for an unknown value. */
struct words wording_seconds(double seconds);
struct words wording_percent(double fraction);
struct words wording_count(int64_t count);
struct words wording_bytes(double bytes);
struct words wording_memory(int64_t bytes);

/* Makes the text printable, and cuts its end with "..." so that it takes at most `columns`. */
struct words wording_fit(const char *text, int columns);
/* Fits a path as wording_fit does, but cuts its beginning. */
struct words wording_path(const char *path, int columns);
/* Returns "name (file.py:12)", fitted as by wording_fit. */
struct words wording_function(const struct function_profile *function, int columns);
/* Returns how many columns a printable text takes. */
int wording_columns(const char *text);
/* Returns words such as "h5py make_new_dset". */
struct words wording_package_function(const struct function_profile *function);
/* Returns words such as "file.py:12". */
struct words wording_place(const struct function_profile *site);
/*
 * Returns words such as "MPI_Send at file.py:12" or "allreduce > MPI_Recv at ...". `site` may be
 * NULL.
 */
struct words wording_site(const struct function_profile *call, const struct function_profile *site);
/*
 * Returns all that any command concludes from a line of source, such as "...bcast(...)". It is
 * empty for most lines.
 */
struct words wording_outline(const char *line);
/* Returns the calls if they are known, and else "~" and the samples. */
struct words wording_calls(int64_t calls, int64_t samples);
/* Returns a library's file name without its version, ABI tag or hash. */
struct words wording_library(const char *file);
/* Returns the value in thousands of millions, as a bare number. */
struct words wording_giga(double value);
/* Returns "main", "thread 4711", "process 4712", or a track's own name. */
struct words wording_thread(const struct profile *profile, const struct thread *thread);
/* Returns NULL if the source is unknown. */
const char *wording_flops_source(enum flops_source source);
