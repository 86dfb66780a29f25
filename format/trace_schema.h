/*
 * This module describes the trace's layout to the writer and the reader. The tables are listed in
 * trace_tables.def.
 */
#pragma once

#include "format/trace_tables.def"
#include "format/vocabulary.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define TRACE_FORMAT_NAME "mpyprof trace"
/*
 * These are the format's versions. In a trace with devices, what the GPUs' work means is yet to be
 * derived (analysis/devices/). A thinned trace has holes in its timeline, which an older reader
 * would take for idle time.
 */
enum {
    TRACE_PLAIN = 1,
    TRACE_WITH_DEVICES = 2,
    TRACE_THINNED = 3,
    TRACE_THINNED_WITH_DEVICES = 4,
    TRACE_FORMAT_VERSION = TRACE_THINNED_WITH_DEVICES
};

static inline int64_t trace_version_of(bool has_devices, bool is_thinned)
{
    if (is_thinned)
        return has_devices ? TRACE_THINNED_WITH_DEVICES : TRACE_THINNED;
    return has_devices ? TRACE_WITH_DEVICES : TRACE_PLAIN;
}

static inline bool trace_version_has_devices(int64_t version)
{
    return version == TRACE_WITH_DEVICES || version == TRACE_THINNED_WITH_DEVICES;
}

enum { TRACE_MAX_COLUMNS = 64, TRACE_MAX_TEXT_BYTES = 1024 };

/* This value stands where a count, size or duration is not known. */
enum { TRACE_UNKNOWN = -1 };

enum rank_state { RANK_COMPLETE = 0, RANK_INCOMPLETE = 1, RANK_MISSING = 2 };

enum column_type {
    COLUMN_INTEGER, /* signed, and as narrow as its values allow */
    COLUMN_TIME,    /* always 64 bits, so that adding a duration to it cannot overflow */
    COLUMN_TEXT,    /* fixed length, as long as its longest value */
};

/*
 * This defines TABLE_NODES and so on. The index has a column for each rank table, and the column
 * has the table's number.
 */
enum table_id {
#define X(T, ...) TABLE_##T,
    TRACE_TABLES(X)
#undef X
        TABLE_INDEX,
    TABLE_COUNT,
    RANK_TABLE_COUNT = TABLE_RANKS
};

/* This defines NODES_calls and so on, and NODES_COLUMN_COUNT. */
#define COLUMN_ENUMERATOR(T, name, ...) T##_##name,
#define X(T, ...) enum { T##_COLUMNS(COLUMN_ENUMERATOR, T) T##_COLUMN_COUNT };
TRACE_TABLES(X)
#undef X

struct column_schema {
    const char *name;
    enum column_type type;
    bool may_be_absent;
    int64_t absent_value;
};

struct table_schema {
    const char *name;
    int column_count;
    struct column_schema columns[TRACE_MAX_COLUMNS];
};

extern const struct table_schema trace_schema[TABLE_COUNT];

/* What the root group's attributes say about the run. */
struct trace_facts {
    int64_t format_version;
    int64_t ranks;
    int64_t complete;
    int64_t start_unix_ns;
    int64_t mode;
    /* These four are NaN if they are unknown. */
    double runtime_s;
    double load_balance;
    double communication_efficiency;
    double parallel_efficiency;
    char format[32];
    char producer[32];
    char writer[16];
    char run[24];
    char job_id[64];
    char command[512];
    char mpi_library[128];
    char python[32];
};

#define TRACE_MERGING_WRITER "merge"
#define TRACE_ANONYMOUS_COMMAND "(anonymized)"

/* Whether the trace's ranks are separate programs, which share no work as the ranks of a job do. */
static inline bool trace_facts_are_merged(const struct trace_facts *facts)
{
    return strcmp(facts->writer, TRACE_MERGING_WRITER) == 0;
}

enum fact_type { FACT_INTEGER, FACT_REAL, FACT_TEXT };

struct fact_schema {
    const char *name;
    enum fact_type type;
    size_t offset;
    size_t size;
};

extern const struct fact_schema trace_fact_schema[];
extern const size_t trace_fact_count;

/* Fills the runtime and efficiencies from the useful times and spans of `ranks` ranks. */
void trace_facts_rate(struct trace_facts *facts, int64_t ranks, int64_t useful_sum_ns,
                      int64_t useful_max_ns, int64_t span_max_ns);
