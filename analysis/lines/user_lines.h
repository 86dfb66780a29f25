/*
 * This module tells from the samples which line of the program's own is behind a function's time or
 * a call, and what that line led to. A failure to read is left in the trace, and the answer is then
 * empty.
 */
#pragma once

#include "analysis/lines/line_samples.h"

enum { USER_LINES_CACHED_RANKS = 12, USER_LINE_NATIVES = 3 };

struct user_line {
    const struct function_profile *site;     /* NULL if it is not known */
    const struct function_profile *function; /* the function that the line is in, or NULL */
    int64_t rank;
    int64_t first_ns;
    int64_t last_ns;
    bool on_main_thread;
    bool in_child;
    double time_s;    /* an estimate */
    double blocked_s; /* a part of `time_s` */
    double asleep_s;  /* a part of `time_s` */
    double excess_s;  /* over another rank */

    /* user_lines_explain sets the rest. */
    const struct function_profile *library; /* where most of the time went, or NULL */
    struct native_share {
        const struct function_profile *function; /* may be NULL */
        double share;
    } natives[USER_LINE_NATIVES]; /* the largest first */
};

typedef ARRAY(struct user_line) user_line_list;

struct user_lines {
    const struct profile *profile;
    struct own_code own;
    struct line_samples cache[USER_LINES_CACHED_RANKS];
    size_t cached;
    size_t next;
};

void user_lines_open(struct user_lines *lines, const struct profile *profile);
void user_lines_close(struct user_lines *lines);

/* Returns a rank's samples, with their nodes. They stay valid while one more rank is asked for. */
const struct line_samples *user_lines_samples(struct user_lines *lines, int64_t rank);

/* A weight returns the factor for a sample's time. A factor of 0 leaves the sample out. */
typedef double sample_weight(const struct line_samples *samples, const struct line_sample *sample,
                             const void *context);
/*
 * The context is a function. This selects the time that is charged to it, in its own lines or in
 * libraries.
 */
sample_weight user_lines_in_function;
/* The context is a function. This selects all useful time beneath it. */
sample_weight user_lines_beneath_function;
/* The context is a site. This selects the useful time on its line. */
sample_weight user_lines_at_site;
/* This takes no context, and selects the useful time on lines that import. */
sample_weight user_lines_in_import;

/*
 * Lists a rank's lines by their excess over the rank `baseline`, or over nothing with -1. The
 * caller frees the items.
 */
user_line_list user_lines_list(struct user_lines *lines, int64_t rank, int64_t baseline,
                               sample_weight *weight, const void *context);
/* Returns the first line of user_lines_list, explained. */
struct user_line user_lines_first(struct user_lines *lines, int64_t rank, int64_t baseline,
                                  sample_weight *weight, const void *context);
/* Returns the line behind a rank's calls from `site`, which may be a library's line, or NULL. */
struct user_line user_lines_of_call(struct user_lines *lines, int64_t rank,
                                    const struct function_profile *call,
                                    const struct function_profile *site);
void user_lines_explain(struct user_lines *lines, struct user_line *line);

/* Returns whether a site is a line of the program's own. In a Python program, no native line is. */
bool user_lines_has(const struct user_lines *lines, const struct function_profile *site);
/* Returns a site's text, or NULL. */
const char *user_lines_indented_source(const struct user_lines *lines,
                                       const struct function_profile *site);
/* Returns a site's text without its indentation, or NULL. */
const char *user_lines_source(const struct user_lines *lines, const struct function_profile *site);
/*
 * Returns whether a line makes an MPI call itself, as far as its text tells. A compiled library has
 * no lines of Python, so the calls that it makes have the line that called the library.
 */
bool user_lines_names_call(const struct user_lines *lines, const struct function_profile *site,
                           const struct function_profile *call);
bool user_line_imports(const struct function_profile *site);
/*
 * Returns whether a thread or child only waits for work in this sample, in a lock, queue or
 * selector.
 */
bool user_line_sample_is_idle(const struct line_samples *samples, const struct line_sample *sample);

static inline bool user_line_is_same(const struct function_profile *a,
                                     const struct function_profile *b)
{
    return a && b && a->line == b->line && strcmp(a->file, b->file) == 0;
}
