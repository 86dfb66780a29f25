/*
 * The trace's tables, defined once for the writer and the reader; docs/trace-format.md explains
 * them. A table is an HDF5 group and a column a one-dimensional dataset within it.
 */
#ifndef MPYPROF_TRACE_SCHEMA_H
#define MPYPROF_TRACE_SCHEMA_H

#include "format/vocabulary.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TRACE_FORMAT_NAME "mpyprof trace"
enum { TRACE_FORMAT_VERSION = 1, TRACE_MAX_COLUMNS = 32, TRACE_MAX_TEXT_BYTES = 1024 };

/* Stands where a count, size or duration is not known. */
enum { TRACE_UNKNOWN = -1 };

enum rank_state { RANK_COMPLETE, RANK_INCOMPLETE, RANK_MISSING };

enum column_type {
    COLUMN_INTEGER, /* signed, and as narrow as its values allow */
    COLUMN_TIME,    /* always 64 bits, so that adding a duration to it cannot overflow */
    COLUMN_TEXT,    /* fixed length, as long as its longest value */
};

/* clang-format off */
#define RANKS_COLUMNS(X, T) \
    X(T, state, INTEGER) X(T, shortfalls, INTEGER) X(T, host, TEXT) X(T, pid, INTEGER) \
    X(T, cpus, TEXT) X(T, cpu_count, INTEGER) X(T, peak_memory_bytes, INTEGER) \
    X(T, start_ns, TIME) X(T, span_start_ns, TIME) X(T, span_end_ns, TIME) X(T, end_ns, TIME) \
    X(T, useful_ns, TIME) X(T, mpi_ns, TIME) X(T, paused_ns, TIME) X(T, overhead_ns, TIME) \
    X(T, timeline_end_ns, TIME) X(T, dropped_events, INTEGER) \
    X(T, clock_offset_ns, TIME) X(T, clock_drift_ppb, INTEGER) X(T, clock_error_ns, TIME) \
    X(T, counters_note, TEXT) X(T, samples, INTEGER) X(T, samples_cut, INTEGER) \
    X(T, peak_flops_per_s, INTEGER) X(T, peak_bytes_per_s, INTEGER) X(T, blas_threads, INTEGER) \
    X(T, call_cost_ps, INTEGER) X(T, mpi_call_cost_ps, INTEGER)
#define FUNCTIONS_COLUMNS(X, T) \
    X(T, kind, INTEGER) X(T, name, TEXT) X(T, file, TEXT) X(T, line, INTEGER) X(T, module, TEXT) \
    X(T, library, INTEGER) X(T, address, INTEGER)
#define INLINES_COLUMNS(X, T) X(T, address, INTEGER) X(T, function, INTEGER)
#define THREADS_COLUMNS(X, T) \
    X(T, pid, INTEGER) X(T, thread_id, INTEGER) X(T, main, INTEGER) X(T, events, INTEGER) \
    X(T, operations, INTEGER)
#define NODES_COLUMNS(X, T) \
    X(T, thread, INTEGER) X(T, parent, INTEGER) X(T, function, INTEGER) X(T, flags, INTEGER) \
    X(T, calls, INTEGER) X(T, inclusive_ns, INTEGER) X(T, exclusive_ns, INTEGER) \
    X(T, mpi_ns, INTEGER) X(T, bytes, INTEGER) X(T, site, INTEGER) X(T, samples, INTEGER)
#define TOTALS_COLUMNS(X, T) \
    X(T, function, INTEGER) X(T, calls, INTEGER) X(T, primitive_calls, INTEGER) \
    X(T, inclusive_ns, INTEGER) X(T, exclusive_ns, INTEGER) X(T, mpi_ns, INTEGER) \
    X(T, useful_ns, INTEGER) X(T, bytes, INTEGER) X(T, estimated, INTEGER) X(T, samples, INTEGER)
#define COUNTERS_COLUMNS(X, T) X(T, name, TEXT) X(T, flops, INTEGER) X(T, total, INTEGER)
#define COUNTS_COLUMNS(X, T) \
    X(T, counter, INTEGER) X(T, function, INTEGER) X(T, inclusive, INTEGER) X(T, exclusive, INTEGER)
#define NODE_COUNTS_COLUMNS(X, T) X(T, counter, INTEGER) X(T, node, INTEGER) X(T, exclusive, INTEGER)
#define LINES_COLUMNS(X, T) \
    X(T, function, INTEGER) X(T, line, INTEGER) X(T, source, INTEGER) X(T, hits, INTEGER) \
    X(T, time_ns, INTEGER) X(T, samples, INTEGER) X(T, self_ns, INTEGER)
#define SAMPLES_COLUMNS(X, T) X(T, start_ns, TIME) X(T, duration_ns, INTEGER) X(T, node, INTEGER)
#define COMMUNICATORS_COLUMNS(X, T) \
    X(T, id, INTEGER) X(T, kind, INTEGER) X(T, name, TEXT) X(T, size, INTEGER) X(T, rank, INTEGER) \
    X(T, collectives, INTEGER)
#define MESSAGES_COLUMNS(X, T) X(T, to, INTEGER) X(T, count, INTEGER) X(T, bytes, INTEGER)
#define STACKS_COLUMNS(X, T) \
    X(T, thread, INTEGER) X(T, depth, INTEGER) X(T, function, INTEGER) X(T, start_ns, TIME)
#define WAITS_COLUMNS(X, T) \
    X(T, thread, INTEGER) X(T, kind, INTEGER) X(T, communicator, INTEGER) X(T, peer, INTEGER) \
    X(T, tag, INTEGER)
#define TIMELINE_COLUMNS(X, T) \
    X(T, start_ns, TIME) X(T, duration_ns, INTEGER) X(T, node, INTEGER) X(T, calls, INTEGER) \
    X(T, operations, INTEGER)
#define OPERATIONS_COLUMNS(X, T) X(T, envelope, INTEGER) X(T, request, INTEGER)
#define ENVELOPES_COLUMNS(X, T) \
    X(T, kind, INTEGER) X(T, communicator, INTEGER) X(T, peer, INTEGER) X(T, tag, INTEGER) \
    X(T, bytes, INTEGER) X(T, m, INTEGER) X(T, n, INTEGER) X(T, k, INTEGER) X(T, flops, INTEGER)

/* The tables whose rows belong to ranks, in rank order. */
#define RANK_TABLES(X) \
    X(THREADS, threads) X(NODES, nodes) X(TOTALS, totals) X(COUNTERS, counters) X(COUNTS, counts) \
    X(NODE_COUNTS, node_counts) X(LINES, lines) X(SAMPLES, samples) \
    X(COMMUNICATORS, communicators) X(MESSAGES, messages) X(STACKS, stacks) X(WAITS, waits) \
    X(TIMELINE, timeline) X(OPERATIONS, operations) X(ENVELOPES, envelopes)
#define TRACE_TABLES(X) RANK_TABLES(X) X(RANKS, ranks) X(FUNCTIONS, functions) X(INLINES, inlines)

/* TABLE_NODES and so on. The index has a column for each rank table, with that table's number. */
enum table_id {
#define X(T, name) TABLE_##T,
    TRACE_TABLES(X)
#undef X
    TABLE_INDEX,
    TABLE_COUNT,
    RANK_TABLE_COUNT = TABLE_RANKS
};

/* NODES_calls and so on, and NODES_COLUMN_COUNT. */
#define COLUMN_ENUMERATOR(T, name, type) T##_##name,
#define X(T, name) enum { T##_COLUMNS(COLUMN_ENUMERATOR, T) T##_COLUMN_COUNT };
TRACE_TABLES(X)
#undef X
/* clang-format on */

struct column_schema {
    const char *name;
    enum column_type type;
};

struct table_schema {
    const char *name;
    int column_count;
    struct column_schema columns[TRACE_MAX_COLUMNS];
};

extern const struct table_schema trace_schema[TABLE_COUNT];

/* What the root group's attributes say about the run. */
struct trace_facts {
    int64_t format_version, ranks, complete, start_unix_ns, mode;
    double runtime_s, load_balance, communication_efficiency,
        parallel_efficiency; /* NaN: unknown */
    char format[32], producer[32], writer[16];
    char run[24], job_id[64], command[512], mpi_library[128], python[32];
};

enum fact_type { FACT_INTEGER, FACT_REAL, FACT_TEXT };

struct fact_schema {
    const char *name;
    enum fact_type type;
    size_t offset, size;
};

extern const struct fact_schema trace_fact_schema[];
extern const size_t trace_fact_count;

/* Fills the runtime and efficiencies from the useful times and spans of `ranks` ranks. */
void trace_facts_rate(struct trace_facts *facts, int64_t ranks, int64_t useful_sum_ns,
                      int64_t useful_max_ns, int64_t span_max_ns);

#endif
