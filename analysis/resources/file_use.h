/*
 * This module sums up what the ranks did with files, by file and by line. Its figures always cover
 * the whole run.
 */
#pragma once

#include "analysis/lines/own_code.h"

/* The sums are indexed by enum file_sum. */
struct file_sums {
    int64_t of[FILE_SUMS];
};

struct file_row {
    char *path;                              /* of a line: its file with the most time */
    const struct function_profile *site;     /* of a file: its line with the most time, or NULL */
    const struct function_profile *function; /* the function of that line, or NULL */
    int64_t size_bytes;                      /* may be TRACE_UNKNOWN */
    bool within_mpi;
    struct file_sums all;
    struct file_sums slowest;
    int64_t slowest_rank;
    int64_t readers;
    int64_t least_read_bytes;
    struct file_sums *by_rank; /* by position in the profile's ranks, if they were asked for */

    struct file_sums present; /* of the rank that is being added */
    int64_t longest_ns;
};

typedef ARRAY(struct file_row) file_rows;

struct file_use {
    file_rows files; /* the longest first */
    file_rows lines; /* the longest first */
    int64_t ranks;   /* how many ranks were looked at */
};

/* Without `of_all`, only some ranks of a wide job are looked at. Free `use` either way. */
bool file_use_find(struct file_use *use, const struct profile *profile, bool of_all,
                   bool with_each_rank);
void file_use_free(struct file_use *use);

static inline double file_sums_s(const struct file_sums *sums)
{
    return (double)(sums->of[FILE_DATA_TIME] + sums->of[FILE_SYNC_TIME] +
                    sums->of[FILE_METADATA_TIME]) /
           1e9;
}
